# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# jostle report, on stored results. Those in tests/results are format 1, which must always open.

# shellcheck source=tests/stored.sh
. "$ROOT/tests/stored.sh"

# shard FOLDER I N FILTER: part I of N of a run with two cells.
shard() {
    variant "$1" ".shard = {index: $2, count: $3, cells: 2, suite: \"s\"} | .cells |= .[:2] | $4"
}

test_the_terminal_shows_the_matrix_and_findings() {
    jostle 1 report "$SAMPLES/suite"
    diff "$SAMPLES/suite.txt" stdout
    holds '.format == 1 and .cells[0].findings[0].pauses[0].function == "fill"'
    holds '.cells[7] | .variant == null and .threads == null and .first_failure_seconds == null'
    exits 1 "$JOSTLE" report --json out
    cmp stdout out/result.json
}

test_a_comparison_shows_rates_and_costs() {
    jostle 0 report "$SAMPLES/comparison"
    diff "$SAMPLES/comparison.txt" stdout
    shows out/junit.xml 'failures="0" errors="0"'
    jostle 125 report "$SAMPLES/comparison" "$SAMPLES/suite"
    shows stderr 'cannot be merged'
}

test_a_replay_says_which_pauses_fired() {
    variant in '.mode = "replay" | .cells[0].findings[0].pauses[0] as $pause | .cells = [.cells[1]
        | .trials = 20 | .pauses = [$pause, ($pause | .fired = 0), ($pause | .found = false)]]'
    jostle 0 report in
    shows stdout '^pass: no failure in 20 trials'
    shows stdout 'fired in 20 of 20'
    shows stdout 'found, but never fired'
    shows stdout 'not found in this program'
}

test_the_excerpt_of_output_keeps_the_failed_check() {
    variant in '.cells[0].findings[0] |= (.summary = "status 1: Expected: true"
        | .output = "chatter\n" * 9 + "a.cc:3: Failure\n  Expected: true\n" + "tally\n" * 9)'
    jostle 1 report in
    shows stdout '\| a.cc:3: Failure'
    variant same '.cells[0].findings[0] |= (.message = "said once" | .output = "said once\n")'
    jostle 1 report same
    [[ $(grep -c 'said once' stdout) == 1 ]]
}

test_a_wide_matrix_fits_80_columns() {
    variant in '.cells[1] as $cell | .cells = [("free", "spread", "packed", "single", "cross-numa")
        as $placement | $cell | .placement = $placement | .variant = "v" * 60]
        + [range(1; 9) as $n | $cell | .scenario = "s" * 70 | .threads = $n]
        + [range(1; 41) as $n | $cell | .threads = $n]'
    jostle 0 report in
    lacks stdout '.{81}'
    [[ $(grep -o 'pass 0/1,204' stdout | wc -l) == 53 ]]
}

test_colour_is_for_terminals_that_want_it() {
    need script
    cp -r "$SAMPLES/suite" in
    exits 1 env TERM=xterm NO_COLOR= script -qec "'$JOSTLE' report in" /dev/null
    shows stdout $'\e\\[32mpass'
    exits 1 env TERM=xterm NO_COLOR=1 script -qec "'$JOSTLE' report in" /dev/null
    lacks stdout $'\e'
}

test_a_junit_parser_reads_awkward_text() {
    /usr/bin/python3 -c 'import junitparser' || skip 'python3-junitparser is not installed'
    variant in '.cells[0].findings[0].output = "\u0001\u001b[31m]]><b>&\uffff"
        | .cells[2, 3] |= (.scenario = "a\"<\u0002" | .threads = 2) | .problems = ["lost"]'
    jostle 1 report in
    exits 0 /usr/bin/python3 -c '
import json, junitparser
print(json.dumps([[c.classname, c.name, [[type(r).__name__, r.text] for r in c.result]]
                  for suite in junitparser.JUnitXml.fromfile("out/junit.xml") for c in suite]))'
    holds 'map(.[:2]) | length == 10 and (unique | length) == 10' stdout
    holds '[.[][2][][0]] == ["Failure", "Failure", "Skipped", "Error", "Error"]' stdout
    holds '.[0][2][0][1] | contains("]]><b>&")' stdout
}

test_markdown_keeps_names_and_output_as_text() {
    variant in '.cells[0].scenario = "a|*b*<i>" | .cells[0].findings[0].output = "````\n# out"'
    jostle 1 report in
    shows out/summary.md '^\| a\\\|\\\*b\\\*\\<i\\> / old \|'
    shows out/summary.md '^`{5}text$'
}

test_shards_by_cells_merge_in_order() {
    shard a 1 2 '.cells |= .[1:]'
    shard b 2 2 '.cells |= .[:1]'
    jostle 1 report a b
    rm -r a b
    holds '[.cells[].index] == [0, 1] and .problems == [] and .shard.count == 0'
    cmp "out/$(jq -r '.cells[0].findings[0].log' out/result.json)" "$SAMPLES/suite/logs/cache-1.log"
    shows "out/$(jq -r '.cells[0].findings[0].recipe' out/result.json)" '"pauses"'
}

test_shards_by_seeds_add_up() {
    shard a 1 3 '.cells[0] |= (.verdict = "pass" | .failed = 0 | .findings = []
        | .first_failure_seconds = null)'
    shard b 2 3 '.cells[0].findings[0].replay.failed = 5'
    shard c 3 3 '.cells[0].findings += [.cells[0].findings[0] | .id = "other"]'
    jostle 1 report a b c
    holds '.cells | length == 2 and .[1].trials == 3612'
    holds '.cells[0] | .verdict == "fail" and .trials == 123 and .failed == 6'
    holds '.cells[0] | .first_failure_seconds == 0.08 and [.findings[].count] == [6, 3]'
    holds '.cells[0].findings[0].replay.failed == 20'
}

test_a_miss_in_one_shard_is_made_good_by_another() {
    shard a 1 2 '.cells[0] |= (.verdict = "missed" | .reason = "not seen" | .findings = [])'
    shard b 2 2 '.cells[0].verdict = "reproduced"'
    jostle 0 report a b
    holds '.cells[0] | .verdict == "reproduced" and .reason == null and .notes == []'
}

test_shards_that_do_not_add_up_bar_a_pass() {
    local passing='.cells[0] |= (.verdict = "pass" | .findings = [])'
    shard a 1 2 "$passing"
    shard b 2 2 "$passing"
    jostle 0 report a b
    jostle 125 report a b b
    holds '.problems == ["repeated: shard 2/2 is in both b and b"] and .cells[1].trials == 2408'
    jostle 125 report a nowhere
    holds '.problems | (.[0] | test("unreadable.*nowhere")) and .[1] == "missing: shard 2 of 2"'
    shard far 3 9 "$passing"
    jostle 125 report far
    shows stdout 'missing: shards 1, 2, 4-9 of 9'
    shard cut 2 2 "$passing | .interrupted = \"SIGTERM\""
    jostle 125 report a cut
    shows stdout 'SIGTERM cut short the run in cut'
    shard other 2 2 '.commit = "abc"'
    jostle 1 report a other
    holds '.problems[0] == "mismatched: other has a different commit from a"'
    holds '[.cells[].verdict] == ["pass", "pass", "fail", "pass"]'
}

test_redrawing_one_folder_loses_nothing() {
    shard a 1 2 '.added_later = true'
    cp -r a before
    exits 1 "$JOSTLE" report a
    shows a/report.html 'missing: shard 2 of 2'
    rm a/report.html a/junit.xml a/summary.md
    diff -r before a
}

test_only_files_inside_a_result_are_copied() {
    echo private >outside
    variant in '.cells[0].findings[0] |= (.log = "../outside" | .recipe = "link")'
    ln -s ../outside in/link
    jostle 1 report in
    holds '.cells[0] | .findings[0].log == null and .findings[0].recipe == null'
    holds '.cells[0].notes | map(test("outside the result")) == [true, true]'
    exits 1 grep -r private out
}

test_a_baseline_marks_new_known_and_gone() {
    variant old '.cells[0].findings[0] as $crash | .cells[0].findings += [$crash | .id = "cured"]
        | .cells[4].findings = [] | .cells[6].findings = [$crash]'
    jostle 1 report --baseline old "$SAMPLES/suite"
    holds '[.cells[].findings[].novelty] == ["known", "new"]'
    holds '[.cells[].gone[].id] == ["cured"]' # cell 6 was skipped, so its finding is not gone
    shows stdout '^gone: crash: '
}

test_a_bad_result_is_refused_with_its_place() {
    variant newer '.format = 2'
    jostle 125 report newer
    shows stderr 'newer/result.json.*format'
    variant wrong '.cells[1].trials = "many"'
    jostle 125 report wrong
    shows stderr 'wrong/result.json:[0-9]+:[0-9]+: cells\[1\].trials'
    [[ ! -e out/result.json ]]
}

test_thousands_of_findings_give_bounded_reports() {
    variant in '.cells[0] as $cell | .cells = [range(1500) | tostring as $n | $cell
        | .scenario = $n | .findings[0] |= (.id = $n | .recipe = null | .log = null)]'
    jostle 1 report in
    (($(wc -l <stdout) < 1000 && $(wc -c <out/summary.md) < 1 << 20))
    shows stdout '1,475 more findings'
    shows out/summary.md 'cut short'
    [[ $(grep -c '<details id=cell' out/report.html) == 1500 ]]
}

test_shards_keep_what_earlier_nights_did_for_a_cell() {
    shard a 1 3 '.'
    shard b 2 3 '.cells[1] += {build: "abc", perturbed_before: 70}'
    shard c 3 3 '.cells[1] += {build: "abc", perturbed_before: 70}'
    jostle 1 report a b c
    holds '.cells[1] | .build == "abc" and .perturbed_before == 70'
}

test_an_accepted_finding_is_shown_and_fails_nothing() {
    local accepted='.cells[0] |= (.verdict = "pass" | .findings[0].accepted = true)'
    shard a 1 2 "$accepted"
    shard b 2 2 "$accepted"
    jostle 0 report a b
    holds '.cells[0] | .verdict == "pass" and [.findings[].accepted] == [true]'
    for report in stdout out/summary.md out/junit.xml; do
        shows "$report" '^accepted: 5d1c9a07, crash: SIGSEGV in lookup'
        lacks "$report" 'stack:'
    done
    shows stdout 'pass 6/82 accepted'
    shows stdout '^As expected: 2 pass; 1 accepted finding$'
    shows out/junit.xml 'failures="0" errors="0"'
    shows out/report.html '<h2>Accepted findings'

    shard strict 2 2 '.cells[0].findings[0].replay.failed = 1'
    jostle 1 report a strict
    holds '.cells[0] | .verdict == "fail" and [.findings[].accepted] == [false]'
}

test_a_failure_behind_an_accepted_finding_is_the_one_reported() {
    variant in '.cells[0].findings |= [.[0] + {accepted: true}, .[0] + {id: "f00d", summary: "behind"}]'
    jostle 1 report in
    shows stdout '^id: f00d$'
    shows stdout ' 1 fail \(1 finding\), .*; 1 accepted finding$'
    shows out/junit.xml '<failure type="crash" message="behind"'
}
