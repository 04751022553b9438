# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# Failures are found wherever the test really runs, and are blamed on it only if they are its own.

HABITS=$PROGRAMS/habits
RACE=$PROGRAMS/race
IN_GIVE_UP='any(.. | .function?; . == "give_up")'

test_behind_scripts_and_make() {
    printf '#!/bin/sh\nset -e\n"$@"\necho done\n' >script && chmod +x script
    printf 'test:\n\t./script "%s"\n' "$RACE" >Makefile
    finds "$IN_GIVE_UP" --no-shrink -- ./script "$RACE"
    finds "$IN_GIVE_UP" --no-shrink -- env A=b "$RACE"
    finds "$IN_GIVE_UP" --no-shrink -- MAKEFLAGS= make test
    finds "$IN_GIVE_UP" --no-shrink -- "$HABITS" child child "plugin=$RACE.so"
}

test_behind_pytest() {
    /usr/bin/python3 -c 'import pytest' || skip "pytest is not installed"
    printf 'import subprocess\ndef test_race():\n    subprocess.run(["%s"], check=True)\n' "$RACE" >test_race.py
    finds "$IN_GIVE_UP" --no-shrink -- PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m pytest -q
}

test_in_a_stripped_binary() {
    strip "$RACE" -o stripped
    finds '.signal == "SIGSEGV" and .stack[0].module == "stripped" and .pauses != []' -- ./stripped
}

test_as_an_unprivileged_user_without_ptrace_or_perf() {
    local user=()
    if ((EUID == 0)); then
        user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
        "${user[@]}" true || skip "cannot become another user"
    fi
    mkdir -p bin lib/jostle
    cp "$JOSTLE" "$RACE" "$PROGRAMS/confine" bin
    cp "$BUILD"/lib/jostle/{jostle-guardian,libjostle-runtime.so} lib/jostle
    chmod -R a+rwX .
    for kind in crash deadlock; do
        # LeakSanitizer needs ptrace.
        ASAN_OPTIONS=detect_leaks=0 exits 1 "${user[@]}" bin/confine bin/jostle hunt --out out \
            --time 2m --no-shrink -- bin/race "$kind"
        holds ".cells[0].findings[0] | .kind == \"$kind\" and $IN_GIVE_UP"
    done
}

test_a_static_binary_is_still_repeated_and_supervised() {
    cc -static -pthread -D_GNU_SOURCE "$ROOT/tests/programs/habits.c" -o static 2>/dev/null ||
        skip "cannot link statically"
    jostle 0 hunt --trials 5 -- ./static nap=0
    noted 'only repeated'
    shows stdout 'only repeated'
    finds '.signal == "SIGABRT"' --no-shrink -- ./static count only=7 crash=6
    finds '.kind == "deadlock"' --no-shrink --timeout 1h -- ./static deadlock
}

test_a_broken_command_is_an_error() {
    local broken=(sh -c 'echo no module named needle; exit 2')
    jostle 125 hunt --trials 100 -- "${broken[@]}"
    holds '.cells[0] | .verdict == "error" and .broken and .trials == 20 and .findings == []'
    shows stdout 'no module named needle'
    jostle 1 hunt --no-shrink --failure needle -- "${broken[@]}"
    finds '.kind == "exit"' --no-shrink -- sh -c 'echo >>runs; [ "$(wc -l <runs)" -gt 5 ]'
}

test_a_kill_from_outside_is_an_error() {
    jostle 125 hunt --trials 9 -- "$HABITS" thread count only=5 crash=9
    holds '.cells[0] | .verdict == "error" and (.reason | test("SIGKILL"))'
}

test_a_kill_from_outside_is_an_error_behind_a_shell() {
    "$JOSTLE" hunt --out out -- sh -c 'sleep 170 & echo $! >pid; wait $! || exit 2' >stdout 2>stderr &
    local driver=$!
    eventually test -s pid
    kill -KILL "$(<pid)"
    wait "$driver" || true
    holds '.cells[0] | .verdict == "error" and (.reason | test("SIGKILL"))'
}

test_a_kill_from_within_is_a_failure() {
    finds '.kind == "exit"' --no-shrink -- sh -c 'mkdir once || exit 0; sleep 170 & kill -KILL $!; wait $!'
    finds '.signal == "SIGKILL"' --no-shrink -- timeout -s KILL 0.01 sleep 170
}

test_a_failure_before_a_kill_is_kept() {
    jostle 1 hunt --no-shrink -- sh -c 'mkdir once && exit 3; kill -KILL $$'
    holds '.cells[0].findings[0].kind == "exit"'
}

test_a_slow_test_that_first_fails_early_is_given_time() {
    jostle 1 hunt --no-shrink --keep-going --trials 2 -- sh -c 'mkdir once && kill -ABRT $$; sleep 10.2'
    holds '[.cells[0].findings[].kind] == ["crash"]'
}

test_the_first_trial_runs_alone() {
    jostle 0 hunt --trials 8 --jobs 4 -- sh -c 'echo begin >>order; sleep 0.1; echo end >>order'
    [[ $(head -n 2 order | xargs) == 'begin end' ]] || die "the first trial had company"
}

test_memory_caps_the_trials_at_once() {
    local kilobytes
    kilobytes=$(awk '/MemAvailable/ { print int($2 / 200) }' /proc/meminfo)
    jostle 0 hunt --trials 2 --jobs 250 -- "$HABITS" count only=1 "fill_memory=$kilobytes"
    noted 'at most [0-9]+ at a time.*memory'
}

test_forked_trials_read_the_same_input() {
    seq 30000 | tee copy >input
    jostle 0 hunt --trials 20 -- cmp - copy <input
    jostle 0 hunt --trials 20 --stdin - -- cmp - copy < <(seq 30000)
}

test_a_one_off_failure_is_reported_as_seen() {
    finds '.signal == "SIGABRT" and .replay.failed == 0' --jobs 1 -- "$HABITS" thread count only=6 crash=6
    shows stdout 'seen, but did not come back'
}

test_forked_trials_that_skip_their_work_are_noticed() {
    jostle 0 hunt --trials 200 -- "$HABITS" only_in_first_process count
    (($(stat -c %s runs) > 150)) || die "only $(stat -c %s runs) of 200 trials did their work"
}
