include "tables";

table("Whole suites";
    ["Bugs found", "Findings", "With a cause", "False alarms", "Untested", "Trials", "Seconds",
     "Driver's CPU", "Driver's MB"];
    ["\(.found)/10", .ids, .explained, .false_alarms, .untested, .trials, (.wall | figure),
     "\(.own_share * 100 | figure)%", (.megabytes | figure)];
    empty)
