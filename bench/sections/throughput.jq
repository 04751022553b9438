include "tables";

def beside(peer): [(peer | figure), if peer > 0 then "\(.jostle / peer | figure)x" else "–" end];

table("Trials a second, two at a time";
    ["`--perturb none`", "`golang-stress -p 2`", "Ratio", "Bare fork and wait", "Ratio"];
    [.jostle | figure] + beside(.loop) + beside(.bare);
    empty)
