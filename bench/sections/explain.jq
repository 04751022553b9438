include "tables";

def replays: .replay.trials >= 20 and .replay.failed * 20 >= .replay.trials * 18;

each_group
| table("Explanations: \(.[0].group) programs";
    ["Replays that fail", "Pauses", "Shrink and replay, s", "Names the function", "Diagnosis"];
    if .found
    then ["\(.replay.failed // 0)/\(.replay.trials // 0)", .pauses, (.shrink_seconds | figure),
          (if .named == null then "stripped" else .named | yes_no end), .diagnosis // "–"]
    else ["**not found**", "–", "–", "–", "–"]
    end;
    "Recipes that fail at least 18 times in 20: \(count(replays)) of \(length).",
    "Reports that name a function with the bug: \(count(.named)) of "
    + "\(count(.named != null or (.found | not))).",
    (map(select(.found)) | select(length > 0)
     | "Pauses: median \(map(.pauses) | median), most \(map(.pauses) | max). Seconds to shrink and "
       + "replay: median \(map(.shrink_seconds) | median | figure), "
       + "most \(map(.shrink_seconds) | max | figure)."))
