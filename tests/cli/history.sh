# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# What a finding keeps from night to night.

# shellcheck source=tests/stored.sh
. "$ROOT/tests/stored.sh"

QUIET='.cells[7] += {verdict: "pass", failed: 0, findings: []}'

# ran DAY [FILTER]: ./ran holds that day's run of 12 tests. Its recipe names the day.
ran() {
    rm -rf ran
    suite_of 12 ran ".started = \"$(date -ud "2026-12-31 +$1 days" +%FT02:00:00Z)\"
        | .cells[8, 9].verdict = \"pass\" | ${2:-.}"
    echo "day $1" >ran/recipes/cache-1.json
}

# night STATUS DAY [FILTER]: that run goes into ./out, which is also its baseline.
night() {
    local baseline=()
    [[ ! -e out ]] || baseline=(--baseline out)
    ran "${@:2}"
    jostle "$1" report "${baseline[@]}" ran
}

kept_recipe() {
    cat "out/$(jq -r '.history[0].recipe' out/result.json)"
}

test_a_rare_finding_is_known_when_it_comes_back() {
    night 1 1
    night 0 2 "$QUIET"
    holds '.cells[7].gone | length == 1'
    night 0 3 "$QUIET"
    holds '.cells[7].gone == []'
    night 125 4 "$QUIET"' | .cells[7].verdict = "untested"'
    night 0 5 'del(.cells[7])'
    [[ $(kept_recipe) == 'day 1' ]]
    night 1 6 '.cells[7].test = "Another.Test"'
    holds '.cells[7].findings[0] | .novelty == "known" and [.nights[].count] == [3, 0, 0, 3]'
    for report in stdout out/summary.md out/junit.xml out/report.html; do
        shows "$report" 'seen on 2 of 4: 2027-01-01, 2027-01-06'
    done
    cp out/result.json before.json
    jostle 1 report out
    cmp before.json out/result.json
}

test_a_finding_that_moves_to_another_test_is_not_gone() {
    night 1 1
    night 1 2 '.cells[7].test = "Case.0" | .cells[0].test = "Case.7"'
    holds '[.cells[].gone[]] == [] and .cells[7].findings[0].novelty == "known"'
    night 1 3 '.cells[].variant = "other"'
    holds '.cells[7].findings[0].novelty == "new" and (.history | length) == 2'
}

test_the_best_recipe_is_kept_and_only_stale_copies_are_removed() {
    night 1 1
    night 1 2 '.cells[7].findings[0].replay = {}'
    [[ $(kept_recipe) == 'day 1' ]]
    echo mine | tee out/history/notes.txt >out/history/0123456789abcdef.json
    night 1 3 '.cells[7].findings[0].replay.failed = 18'
    echo 'a later run, which was killed' >out/recipes/cache-1.json
    night 0 4 "$QUIET"
    [[ $(kept_recipe) == 'day 3' ]]
    [[ $(sort out/history/* | xargs) == 'day 3 mine mine' ]]
}

test_a_recipe_outside_the_baseline_is_not_taken() {
    night 1 1
    echo private >outside
    jq '.history[0].recipe = "../outside"' out/result.json >changed.json
    mv changed.json out/result.json
    night 0 2 "$QUIET"
    holds '.history[0] | .recipe == null and (.nights | length) == 2'
}

test_shards_add_one_night_between_them() {
    night 1 1
    mv out first
    # The second shard sees in another test what the first takes for gone.
    ran 2 '.shard = {index: 1, count: 2, cells: 12, suite: "s"} | '"$QUIET"' | .cells |= .[:8]'
    exits 125 "$JOSTLE" report --baseline first --out a ran
    holds '.cells[7].gone | length == 1' a/result.json
    ran 2 '.shard = {index: 2, count: 2, cells: 12, suite: "s"}
        | .cells[8] += (.cells[7] | {verdict, findings}) | .cells |= .[8:]
        | .cells[0].findings[0].replay = {}'
    exits 1 "$JOSTLE" report --baseline first --out b ran
    for baseline in '' first; do
        rm -rf out
        jostle 1 report ${baseline:+--baseline "$baseline"} a b
        holds '[.cells[].gone[]] == [] and [.history[].nights[].count] == [3, 3]'
        holds '.cells[8].findings[0] | .novelty == "known" and (.nights | length) == 2'
        [[ $(kept_recipe) == 'day 1' ]]
    done
}

test_the_history_is_bounded() {
    night 1 1
    jq '.history[0].nights |= [.[0], .[0], (range(58) as $_ | .[0] + {count: 0})]' \
        out/result.json >changed.json
    mv changed.json out/result.json
    night 0 2 "$QUIET"
    holds '.history[0].nights | length == 60 and (map(.count) | add) == 3'
    night 0 3 "$QUIET"
    holds '.history == []'
    [[ ! -e out/history ]]

    night 1 4
    holds '.cells[7].findings[0].novelty == "new"'
    night 0 369 'del(.cells[7])'
    holds '.history | length == 1'
    night 0 370 'del(.cells[7])'
    holds '.history == []'
}

test_real_runs_carry_on_a_released_result() {
    cp -r "$ROOT/tests/released/5a13b3c/hunt" out
    cp out/recipes/race-1.json shrunk.json
    cp "$(type -P true)" race
    jostle 0 hunt --trials 3 --baseline out -- ./race
    jostle 0 hunt --trials 3 --baseline out -- ./race
    kept_recipe | cmp - shrunk.json
    cp "$PROGRAMS/race" .
    jostle 1 hunt --time 2m --baseline out -- ./race
    holds '.cells[0].findings[0] | .novelty == "known" and [.nights[].count > 0] == [true, false, false, true]'
}
