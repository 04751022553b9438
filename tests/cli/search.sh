# shellcheck shell=bash
# What the search can reach. Budgets are in trials, far above what each needs.

test_a_large_program_is_watched_up_the_stack_that_starts_its_threads() {
    needs_instruction_pauses
    finds '.pauses | any(.function == "main" and .line > 0)' --trials 3000 -- "$PROGRAMS/large"
}

hunt_benchmark() {
    local source=$1
    shift
    cc -O2 -g -pthread "$ROOT/bench/programs/tuning/$source" -o program
    finds '.replay.failed > 0' "$@" -- ./program
}

test_a_bug_that_needs_three_pauses_is_found() {
    needs_instruction_pauses
    hunt_benchmark replica_failover.c
}

test_a_bug_on_a_late_visit_is_found() {
    needs_instruction_pauses
    hunt_benchmark batch_last_row.c
}

test_focus_says_when_it_matches_nothing() {
    hunt_benchmark account_balance.c --focus 'charge_*'
    holds '.cells[0].notes | length == 0'
    cc -O2 -g -pthread -DFIXED "$ROOT/bench/programs/tuning/account_balance.c" -o program
    jostle 0 hunt --trials 40 --focus no_such_function -- ./program
    noted 'the focus matches none'
}

test_a_race_inside_one_instruction_is_found() {
    needs_instruction_pauses
    objdump -d "$PROGRAMS/increment" | grep -E '(add|inc)l.*<counter>' >/dev/null || skip "this compiler uses several"
    finds '(.cause | join(" ") | test("counter")) and .replay.failed >= 10' -- "$PROGRAMS/increment"
}

test_a_crash_that_came_by_luck_leads_to_the_race_in_its_function() {
    needs_instruction_pauses
    finds '.diagnosis == "race" and .replay.failed > 0 and any(.symptoms[]; test("in transfer"))' \
        -- "$PROGRAMS/race" once
    holds '.cells[0].first_failure_trial == 1'
}

test_pauses_keep_their_order_beside_a_spinning_thread() {
    jq -n --arg program "$PROGRAMS/spinning" '{format: 1, command: [$program], pauses: [
        ("2", "1") | {thread: ., limit: "100ms", patient: true, at: {site: "thread-start"}}]}' >recipe.json
    jostle 1 replay recipe.json --trials 10
    holds '.cells[0].failed >= 6'
}

test_a_pause_can_be_for_whichever_thread_comes_first() {
    jq -n --arg program "$PROGRAMS/spinning" '{format: 1, command: [$program], pauses: [
        {thread: "first", limit: "250ms", patient: true, at: {site: "thread-start"}}]}' >recipe.json
    jostle 1 replay recipe.json --trials 4
    holds '.cells[0].pauses[0] | .fired > 0 and .thread == "a thread"'
    holds '.cells[0].scenario == "spinning"'
    shows stdout '^pause: a thread, at its start'
}

test_an_unexplained_failure_neither_meets_nor_spoils_an_expected_diagnosis() {
    needs_instruction_pauses
    # Files that a failed trial made would be moved away if the race were next lost by luck.
    touch alone followed
    # shellcheck disable=SC2016 # the inner shell expands these
    jq -n --arg race "$PROGRAMS/race" '{format: 1, scenarios: [{name: "lucky", expect: {diagnosis: "race"},
        command: ["sh", "-c", "[ -s $0 ] && exec $1; echo >$0; kill -SEGV $$", "{variant}", "true"],
        variants: {alone: {trials: 5}, followed: {time: "2m"}}}]} |
        .scenarios[0] |= (.variants.followed.command = .command[:-1] + [$race])' >scenarios.json
    jostle 1 run --no-shrink
    holds '[.cells[] | [.verdict, (.findings | map(.diagnosis))]] == [["fail", [null]], ["reproduced", [null, "race"]]]'
}
