include "tables";

def in_time: .named and .seconds <= 1;
def is_named: (.hunts | count(in_time)) * 2 > (.hunts | length);
def fails_in_time: .failed and .failed_at <= 1;
def fails_instead: (.hunts | count(fails_in_time)) * 2 > (.hunts | length) and (is_named | not);
def has_race: .tsan == "race" or .tsan == "descriptor";

table("Data races with the checks compiled out";
    ["TSan", "Named within 1 s", "Seconds", "Fails instead", "Warning", "Twin"];
    [.tsan, "\(.hunts | count(in_time))/\(.hunts | length)",
     (.hunts | map(select(.named).seconds) | median | figure),
     (.hunts | count(fails_in_time and (.named | not))),
     (.hunts | map(.summary | strings) | .[0] // "–"),
     if .twin then "**\(.twin)**" else "silent" end];
    "Named in most hunts: \(count(has_race and is_named)) of the \(count(has_race)) programs in "
    + "which TSan sees a race, and none in the twin.",
    "Of the others, \(count(has_race and fails_instead)) fail within 1 s, in a report that names it.",
    "Programs with a warning where TSan sees no race: "
    + "\(count(.tsan == "none" and any(.hunts[]; .warned))).",
    "Twins with a warning: \(count(.twin)) of \(length).")
