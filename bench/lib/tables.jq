# Figures and Markdown tables.

# Three significant digits, and every digit before the point.
def figure:
    if . == null then "–"
    elif . >= 100 or . <= 0 then round | tostring
    else pow(10; 2 - (log10 | floor)) as $scale | . * $scale | round / $scale | tostring
    end;

# Of an even number, the worse of the middle two.
def median: sort | .[length / 2 | floor];

def geometric_mean: map(log) | add / length | exp;

def count(condition): map(select(condition)) | length;

def yes_no: if . then "yes" else "**no**" end;

def line: "| " + (map(tostring | gsub("\\|"; "\\|") | gsub("\n"; " ")) | join(" | ")) + " |";

def measured: map(select(.skipped | not));

# One table from rows; `cells` gives all but the first column, and `summary` the lines below.
def table($title; $columns; cells; summary):
    select(length > 0)
    | "", "### \($title)",
      (measured | select(length > 0)
       | "", (["Program"] + $columns | line), (["---"] + ($columns | map("---:")) | line),
         (.[] | [.name] + cells | line), ([summary] | select(length > 0) | "", "- " + .[])),
      (map(select(.skipped)) | select(length > 0) | "", (.[] | "- Skipped \(.name): \(.skipped)"));

# The rows of each group, in the order that they were measured.
def each_group:
    . as $rows
    | reduce .[].group as $group ([]; if index([$group]) then . else . + [$group] end)
    | .[] as $group
    | $rows | map(select(.group == $group));
