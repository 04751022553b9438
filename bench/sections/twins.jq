include "tables";

table("Fixed twins"; ["Trials", "Perturbed", "Verdict"];
    [.trials, (.perturbed | figure),
     if .verdict == "pass" then "pass" else "**\(.verdict)**: \(.why)" end];
    "False alarms: \(count(.verdict == "fail")) in \(length) programs and "
    + "\(map(.trials) | add) trials. Errors: \(count(.verdict == "error")).")
