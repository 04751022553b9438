include "tables";

def slowdown: .runs | map(.traced / .plain) | median;

table("Every site probed";
    ["Sites", "By traps", "Plain, s", "Traced, times as long", "Helgrind, times as long"];
    (.runs | map(.plain) | median) as $plain
    | [.runs[0].sites, .runs[0].trapped, ($plain | figure), (slowdown | figure),
       (if .helgrind then .helgrind / $plain else null end | figure)];
    empty)
