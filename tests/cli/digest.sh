# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# Reports of suites: what needs a look comes first and once, and the rest is counted.

# shellcheck source=tests/stored.sh
. "$ROOT/tests/stored.sh"

test_passes_are_folded_into_counts() {
    suite_of 5000 in
    jostle 1 report in
    (($(wc -l <stdout) < 80 && $(wc -l <out/summary.md) < 100))
    for report in stdout out/summary.md; do
        shows "$report" '^untested: 100 tests: no time was left$'
        shows "$report" '^pass: 800 disturbed, of which 200 would gain from more time$'
        shows "$report" '^pass: 4,000 with no concurrency, only run once$'
        shows "$report" '^skip: 50 tests: it is disabled$'
        shows "$report" 'Not as expected: 50 fail \(1 finding\), 100 untested; the rest: 4,800 pass, 50 skip$'
    done
    [[ $(grep -Eo '^(crash|untested|pass):' stdout | uniq | xargs) == 'crash: untested: pass:' ]]
    shows out/junit.xml 'tests="5000" failures="50" errors="100" skipped="50"'
    shows out/junit.xml '<testcase classname="unit" name="Case.4999"'
}

test_a_small_suite_ends_in_a_matrix_of_its_tests() {
    suite_of 12 in
    jostle 1 report in
    sed -n '/^unit$/,$p' stdout >ending
    shows ending '^  Case.0 +pass 0/1$'
    shows ending '^  Case.7 +fail 3/41$'
    lacks ending '^crash:'
    shows out/summary.md '^\| unit / Case.11 \|'
}

test_the_totals_never_blame_the_passes() {
    suite_of 5 in '.problems = ["lost"]'
    jostle 125 report in
    shows stdout '^Not fully tested: the run is incomplete; 5 pass$'
    suite_of 5 skipped '.cells[].verdict = "skip"'
    jostle 125 report skipped
    shows stdout '^Not fully tested: no cell was tested; 5 skip$'
}

test_one_bug_is_told_once_by_its_best_instance() {
    suite_of 400 in '.cells[7].findings[0] += {diagnosis: null, summary: "unexplained"}
        | .cells[107].findings[0] += {replay: {trials: 20, failed: 3}, summary: "shaky"}
        | .cells[307].variant = "other"'
    jostle 1 report in
    for report in stdout out/summary.md out/report.html; do
        shows "$report" 'unit Case.207, and 2 more'
        [[ $(grep -o 'jostle replay' "$report" | wc -l) == 2 ]]
    done
    lacks stdout 'unexplained|shaky'
    shows stdout '4 fail \(2 findings\)'
    holds '[.cells[].findings[].tests] == [(range(3) | ["Case.7", "Case.107", "Case.207"]), ["Case.307"]]'
    [[ $(grep -c '^same as in: unit Case.207' out/junit.xml) == 2 ]]
}

test_the_tests_of_a_finding_are_gathered_from_all_shards_and_stored_once() {
    for index in 1 2; do
        suite_of 3000 "shard$index" ".shard = {index: $index, count: 2, cells: 3000, suite: \"s\"}
            | .cells |= map(select((.index < 1000) == ($index == 1)))"
    done
    jostle 1 report shard1 shard2
    holds '[.cells[].findings[].tests | length] == [30, (range(29) | 0)]'
    shows stdout '\.\.\. and 22 more$'
}

test_any_number_of_reasons_gives_bounded_reports() {
    suite_of 4000 in '.cells[] |= . + {reason: "reason \(.index)", notes: ["note \(.index)"],
        verdict: ["untested", "error", "skip", "pass"][.index % 4], findings: []}
        | .cells[3992, 3996].reason = "the commonest"'
    jostle 125 report in
    (($(wc -l <stdout) < 150 && $(wc -c <out/summary.md) < 50000))
    shows stdout '^untested: 2 tests: the commonest$'
    shows stdout '^\.\.\. 989 more untested cells in the report$'
    shows stdout '^skip: 995 more, in the report$'
}

test_names_are_text_whatever_they_hold() {
    for count in 12 200; do
        suite_of "$count" "in$count" '.cells[7, 8].test = "<b>|*x*\n\u001b[2J\u0007BYTE" + "long" * 5000'
        sed -i 's/BYTE/\xff/' "in$count/result.json"
        jostle 1 report "in$count"
        for report in stdout out/summary.md out/junit.xml out/report.html; do
            iconv -f UTF-8 -t UTF-8 "$report" >/dev/null
            lacks "$report" $'\e|\a'
        done
        lacks stdout '.{300}'
        lacks out/summary.md '.{1000}'
        lacks out/report.html '<b>\|'
        shows out/junit.xml 'name="&#60;b&#62;\|\*x\* .*longlong #2"'
    done
}
