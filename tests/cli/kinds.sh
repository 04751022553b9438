# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# Each kind of failure, and the options that choose which ones count.

HABITS=$PROGRAMS/habits

test_crash_and_exit() {
    finds '.kind == "crash" and .signal == "SIGSEGV" and .stack[0].function == "give_up" and
        (.stack[0].file | endswith("race.c"))' --no-shrink -- "$PROGRAMS/race"
    shows out/logs/race-1.log 'do not balance'
    finds '.kind == "exit" and (.summary | test("3"))' --no-shrink -- "$PROGRAMS/race" exit
}

test_stack_overflow_in_a_thread() {
    finds '.signal == "SIGSEGV" and any(.stack[]; .function == "recurse")' \
        --no-shrink -- "$HABITS" overflow
}

test_a_fault_with_every_signal_blocked_has_its_stack() {
    finds '.signal == "SIGSEGV" and .stack[0].function == "give_up"' \
        --no-shrink -- "$HABITS" block_signals "plugin=$PROGRAMS/race.so"
}

# Waiting for the timeout would outlast the test.
deadlocks() {
    finds '.kind == "deadlock" and ([.. | .function? | strings] | contains(["take_lock", "in_thread"]))' \
        --no-shrink --timeout 1h -- "$@"
}

test_deadlock_is_recognised_with_every_stack() {
    deadlocks "$HABITS" deadlock
    deadlocks "$HABITS" thread child deadlock
    deadlocks "$HABITS" block_signals signal_thread deadlock
    deadlocks sh -c 'echo "$("$0" deadlock | cat)"' "$HABITS"
    printf 'all: a b c\na b c:\n\t@"%s" deadlock; true\n' "$HABITS" >Makefile
    deadlocks MAKEFLAGS= make
    deadlocks MAKEFLAGS= make -j2
}

test_deadlock_behind_python() {
    need /usr/bin/python3
    deadlocks /usr/bin/python3 -Sc \
        'import subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True)' "$HABITS" deadlock
}

test_deadlock_in_an_event_loop() {
    finds '.kind == "deadlock"' --no-shrink --timeout 1h -- "$HABITS" idle_loop
}

# Its loop polls a pair of sockets, which only the kernel's socket diagnostics tell from others.
test_deadlock_in_asyncio() {
    need /usr/bin/python3
    /usr/bin/python3 -Sc 'import socket; socket.socket(16, socket.SOCK_DGRAM, 4)' || skip "netlink is denied"
    finds '.kind == "deadlock"' --no-shrink --timeout 1h -- /usr/bin/python3 -Sc \
        'import asyncio; asyncio.run(asyncio.Event().wait())'
}

test_a_livelock_in_the_last_trial_is_not_lost() {
    finds '.kind == "timeout" and .stack[0].function == "spin"' \
        --no-shrink --trials 3 --jobs 1 --timeout 1s -- "$HABITS" count only=3 spin
}

test_a_livelock_that_outlasts_the_budget_is_not_lost() {
    jostle 1 hunt --no-shrink --time 100ms --timeout 500ms -- "$HABITS" spin
    holds '.cells[0].findings[0].kind == "timeout"'
}

sanitizers_of() {
    need "$1"
    local name report
    while read -r name report; do
        "$1" -g -fsanitize="$name" -pthread -I"$ROOT/include" "$ROOT/tests/programs/unsound.c" -o "$name" ||
            skip "$1 lacks -fsanitize=$name"
        # Some kernels lay out memory in a way that a sanitizer refuses.
        { "./$name" || true; } 2>&1 | grep -c "$report" >/dev/null || continue
        finds '.kind == "sanitizer"' --no-shrink -- "./$name"
        shows "out/logs/$name-1.log" "$report"
    done <<'END'
address heap-buffer-overflow
thread data race
undefined signed integer overflow
END
    [[ -d out ]] || skip "no sanitizer of $1 works here"
}

test_sanitizers_of_gcc() {
    sanitizers_of gcc
}

test_sanitizers_of_clang() {
    sanitizers_of clang
}

test_a_sanitizer_counts_in_a_library_but_not_in_a_quotation() {
    need gcc
    gcc -fsanitize=undefined -shared -fPIC -pthread -I"$ROOT/include" "$ROOT/tests/programs/unsound.c" -o unsound.so
    echo '{"format": 1, "scenarios": [{"name": "a", "library": "unsound.so", "actors": "overflow"}]}' >scenarios.json
    jostle 1 run --no-shrink --trials 3
    holds '.cells[0].findings[0].kind == "sanitizer"'
    jostle 0 hunt --trials 3 -- echo 'a.c:1:2: runtime error: as in the manual'
    gcc -fsanitize=undefined -static-libubsan -x c - -o linked <<<'int main(int n) { return (n << 40) & 0; }'
    finds '.kind == "sanitizer"' --no-shrink -- ./linked
}

test_each_trial_has_its_own_output_and_an_empty_scratch_folder() {
    jostle 0 hunt --trials 12 --jobs 3 -- sh -c \
        '[ -z "$(ls -A "$TMPDIR")" ] && mkdir "$TMPDIR/a" && touch "$TMPDIR/a/b" && chmod 0 "$TMPDIR/a"'
    finds '.kind == "exit"' --no-shrink --jobs 3 -- sh -c \
        'echo out $$; echo err $$ >/dev/stderr; "$0" count only=9 crash=15' "$HABITS"
    [[ $(grep -c '^out\|^err' out/logs/*) == 2 ]] || die "the output of trials is mixed"
}

test_failure_and_ignore_see_the_middle_of_a_flood() {
    local flood=(--no-shrink --trials 3 -- sh -c 'seq 400000; echo a needle >&2; seq 400000; kill -ABRT $$')
    jostle 1 hunt --failure '^a ne+dle$' "${flood[@]}"
    jostle 125 hunt --failure 'pin' "${flood[@]}"
    jostle 125 hunt --ignore 'needle' "${flood[@]}"
    noted 'left out: 3'
    jostle 1 hunt --ignore 'pin' "${flood[@]}"
    jostle 125 hunt --failure 'needle' --ignore 'needle' "${flood[@]}"
    holds '.cells[0] | .verdict == "untested" and .findings == []'
}

test_trials_are_counted_exactly() {
    jostle 0 hunt --trials 37 --jobs 4 -- "$HABITS" thread count
    holds ".cells[0].trials == 37 and $(stat -c %s runs) == 37"
    jostle 1 hunt --trials 37 --jobs 4 --keep-going --no-shrink -- "$HABITS" thread crash=6
    holds '.cells[0] | .trials == 37 and .failed == 37 and [.findings[].count] == [37]'
}

test_a_read_of_a_freed_block_that_every_run_has_is_a_warning() {
    needs_instruction_pauses
    jostle 0 hunt --trials 100 --perturb none -- "$HABITS" thread read_freed
    holds '.cells[0].perturbed == 0'
    jostle 0 hunt --trials 100 -- "$HABITS" thread read_freed
    holds '.cells[0].warnings | length == 1 and .[0].kind == "use-after-free"'
    holds '.cells[0].warnings[0].other_stacks | map(.title) ==
        ["allocated by thread 0", "freed by thread 0"]'
    jostle 1 hunt --trials 100 --strict -- "$HABITS" thread read_freed
}

test_heap_poisoning_shows_a_harmless_looking_read_where_no_probe_does() {
    finds '.kind == "exit"' --no-shrink --perturb calls -- "$HABITS" thread read_freed
}

test_pauses_reach_a_library_loaded_later() {
    finds 'any(.pauses[]; .module == "race.so")' -- "$HABITS" thread "plugin=$PROGRAMS/race.so"
}
