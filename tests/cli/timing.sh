# shellcheck shell=bash disable=SC2016 # jq has variables of its own
# A test's own time limits: a warning where only a long stall runs them out, else a failure.

PATIENCE=$PROGRAMS/patience

# With `strict`, the hunt ends at the warning instead of using its budget.
warns() {
    jostle 1 hunt --strict --time 2m -- "$PATIENCE" "$@"
    holds '.cells[0] | .findings == [] and .failed == 0 and .warnings[0].kind == "timing"'
}

test_a_time_limit_past_the_stall_passes_with_a_warning() {
    jostle 0 hunt --trials 3000 -- "$PATIENCE" condition 150
    holds '.cells[0] | .verdict == "pass" and .trials == 3000 and .failed == 0 and
        (.warnings | length == 1 and .[0].kind == "timing" and .[0].stall > 0.05 and .[0].stall < 0.26)'
    shows stdout '^timing warning: it cannot bear a stall of [0-9]+ ms'
    for report in junit.xml summary.md report.html; do shows "out/$report" 'cannot bear a stall'; done
    jostle 1 replay "out/$(jq -r '.cells[0].warnings[0].recipe' out/result.json)" --trials 2
}

test_every_manner_of_waiting_gives_the_warning() {
    local manner
    for manner in semaphore naps clock epoll; do warns "$manner" 150; done
}

test_a_busy_thread_does_not_hide_that_time_ran_out() {
    warns condition 150 busy
    warns poll 150 busy
}

test_a_limit_within_the_stall_fails() {
    finds '.kind == "exit"' --no-shrink --max-stall 1s -- "$PATIENCE" condition 150
    jq -n --arg patience "$PATIENCE" '{format: 1, scenarios: [{name: "a", max_stall: "1s",
        command: [$patience, "naps", "150"]}]}' >scenarios.json
    jostle 1 run --no-shrink --time 2m
    holds '.cells[0] | .warnings == [] and .findings[0].kind == "exit"'
}

test_an_order_bug_that_needs_a_long_hold_fails() {
    finds '.kind == "exit"' --no-shrink --max-stall 20ms -- "$PATIENCE" work 40
}

test_a_memory_error_or_a_deadlock_after_a_long_stall_fails() {
    finds '.signal == "SIGSEGV"' --no-shrink -- "$PATIENCE" use_result 100
    finds '.kind == "deadlock"' --no-shrink -- "$PATIENCE" keep_lock 100
}

test_a_longer_time_limit_is_no_fix() {
    jostle 1 compare "'$PATIENCE' naps 20" "'$PATIENCE' naps 100"
    holds '.comparison.verdict == "still-fails" and .cells[1].findings[0].kind == "exit"'
}
