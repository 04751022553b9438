# The table of times to the first failure. A time with `found` false is a lower bound.
include "tables";

def typical_hunt:
    (sort_by([(.found | not), .seconds]) | .[length / 2 | floor])
    + {trials: (map([(.found | not), .trials]) | median[1]), hits: count(.found), hunts: length};

# The sample that the end of the budget cut short is dropped, which favours the loop.
def typical_loop:
    map((.samples | map(.rate | values) | first) as $rate
        | (.samples | map(select(.found).seconds)) as $times
        | {parallel, found: ($times != []), seconds: (($times | median) // .samples[0].seconds)}
        | .trials = (if $rate then $rate * .seconds | round else null end))
    | min_by([(.found | not), .seconds]);

def typical:
    if .skipped then .
    else .jostle |= typical_hunt
        | if .loop then .calls |= typical_hunt | .loop |= typical_loop else . end
    end;

def bounded(field):
    if .error then "error"
    else (if .found or field == null then "" else "> " end) + (field | figure)
    end;

def ratio(peer): peer.seconds / .jostle.seconds;

def ratio_cell(peer):
    if .jostle.error or peer.error or ((.jostle.found or peer.found) | not) then "–"
    else (if peer.found | not then "> " elif .jostle.found then "" else "< " end)
        + (ratio(peer) | figure) + "x"
    end;

def against($name; peer):
    map(select((.jostle.error or peer.error) | not)) | select(length > 0)
    | count(.jostle.found | not) as $missed
    | "Against \($name), which found \(count(peer.found)) of \(length): "
      + (if $missed == 0 and any(peer.found | not) then "more than " else "" end)
      + "\(map(ratio(peer)) | geometric_mean | figure)x sooner (geometric mean"
      + (if $missed > 0 then "; a miss by jostle counts as its budget)." else ")." end);

def race_table($title):
    map(typical) | any(.loop) as $peers
    | table($title;
        ["Seeds that failed", "jostle, s", "Trials"]
        + if $peers
          then ["`golang-stress`, s", "Runs (estimate)", "`-p`", "Ratio",
                "`--perturb calls`, s", "Trials", "Ratio"]
          else [] end;
        (.jostle | ["\(.hits)/\(.hunts)", bounded(.seconds), bounded(.trials)])
        + if $peers
          then (.loop | [bounded(.seconds), bounded(.trials), .parallel]) + [ratio_cell(.loop)]
              + (.calls | [bounded(.seconds), bounded(.trials)]) + [ratio_cell(.calls)]
          else [] end;
        (map(.jostle | if .found then . else {seconds: infinite, trials: infinite} end)
         | def shown: if isinfinite then "a miss" else figure end;
           "Found \(count(.found)) of \(length). Over programs: median seconds "
           + "\(map(.seconds) | median | shown), median trials \(map(.trials) | median | shown), "
           + "most seconds \(map(.seconds) | max | shown)."),
        (select($peers) | against("`golang-stress`"; .loop), against("`--perturb calls`"; .calls)),
        (select($peers and .[0].group == "easy")
         | map(select(.loop.found) | .jostle.seconds - .loop.seconds) | max | values
         | "At worst \([., 0] | max | figure) s later than `golang-stress`."),
        (.[] | select(.jostle.error) | "Error in \(.name): \(.jostle.error)"));
