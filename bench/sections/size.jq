include "tables";
include "race";

map(typical)
| table("Time to the first perturbed trial"; ["Seconds, at most", "Trials"];
    .jostle | if .found then [(.seconds | figure), .trials] else ["**none**", "> \(.trials)"] end;
    empty)
