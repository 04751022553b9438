# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# No pass over what was not tested, and each failure under its own name.

HABITS=$PROGRAMS/habits
RACE=$PROGRAMS/race

# untested REGEX ARG...: a hunt is untested, for a reason that matches.
untested() {
    jostle 125 hunt "${@:2}"
    holds ".cells[0] | .verdict == \"untested\" and (.reason | test(\"$1\"))"
}

link_statically() {
    cc -static -O2 -pthread -D_GNU_SOURCE -DFIXED "$ROOT/tests/programs/$1.c" -o "$2" 2>/dev/null ||
        skip "cannot link statically"
}

test_a_pass_says_what_it_covered() {
    jostle 0 hunt --trials 400 -- "$HABITS" rally
    holds '.cells[0].coverage | .threads == 2 and .processes == 1 and (.only_repeated | not) and
        .conflicts.tried > 0 and .conflicts.tried <= .conflicts.found'
    shows stdout '^covered: 2 threads; [0-9]+ of [0-9]+ conflicts? tried; more time is'
    jostle 0 hunt --trials 5 -- "$HABITS" rally
    shows stdout 'more time is likely to help'
    jostle 0 hunt --trials 4000 --focus no_such_function -- "$HABITS" thread
    holds '.cells[0].coverage.gaps | any(test("focus matches none"))'
    shows stdout 'more time is unlikely to help'
}

test_what_has_nothing_to_disturb_passes_as_only_repeated() {
    jostle 0 hunt --trials 3 -- true
    shows stdout '^covered: 1 thread; only repeated'
    jostle 0 hunt --trials 3 --perturb none -- "$HABITS" thread
    shows stdout '^covered: 2 threads; only repeated'
}

test_threads_that_were_never_disturbed_are_untested_in_every_report() {
    untested 'threads were never disturbed' --trials 1 -- "$HABITS" thread
    shows stdout '^untested: '
    shows out/junit.xml '<error type="untested"'
    shows out/summary.md '\*\*untested\*\*'
    shows out/report.html 'class=untested'
    untested 'out of jostle.s sight' --trials 3 -- "$HABITS" raw_thread nap=100
}

test_threads_out_of_reach_are_untested_behind_any_wrapper() {
    link_statically race static
    untested 'never disturbed' --trials 20 -- ./static
    untested 'never disturbed' --trials 20 -- timeout 5 ./static
    untested 'never disturbed' --trials 20 -- sh -c '"$0" thread && ./static' "$HABITS"
    link_statically habits helper
    jostle 0 hunt --trials 20 -- sh -c './helper nap=0 && "$0" thread' "$HABITS"
    noted 'only repeated'
}

# The loader waits at the pipe for ever, so it never comes to the runtime's constructor.
test_a_child_that_ends_while_it_is_loaded_was_not_out_of_reach() {
    local ending
    mkfifo pipe
    for ending in 'kill $!; wait' 'kill $!' true; do
        jostle 0 hunt --trials 5 -- sh -c 'LD_PRELOAD=$LD_PRELOAD:./pipe env & sleep 0.02; '"$ending"
        holds '.cells[0].coverage.gaps | all(test("only repeated") | not)'
    done
    link_statically habits helper
    jostle 0 hunt --trials 5 -- sh -c './helper nap=60000 & sleep 0.1; kill $!; wait'
    noted 'only repeated'
}

test_threads_with_no_room_for_the_runtime_are_untested() {
    untested 'never disturbed' --trials 5 -- sh -c 'ulimit -v 20000; "$0" thread; true' "$HABITS"
}

# A child's folder changes after its program was judged by the same relative path.
test_threads_of_a_program_that_was_misjudged_are_untested() {
    mkdir inner
    link_statically habits inner/program
    cp "$HABITS" program
    cc -D_GNU_SOURCE -o spawner -xc - <<'END'
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void)
{
    posix_spawn_file_actions_t actions;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, "inner");
    posix_spawn(&child, "./program", &actions, NULL, (char *[]){"program", "thread", NULL}, environ);
    return wait(NULL) != child;
}
END
    untested 'never disturbed' --trials 5 -- ./spawner
}

test_threads_in_a_sandbox_are_untested() {
    local sandbox=(bwrap --dev-bind / / --unshare-pid --proc /proc)
    need bwrap
    "${sandbox[@]}" true || skip "cannot make a sandbox"
    untested 'never disturbed' --trials 20 -- "${sandbox[@]}" "$HABITS" thread
}

test_a_filter_that_throws_every_failure_away_is_untested() {
    untested 'thrown away' --trials 5 --failure tpyo -- "$HABITS" thread crash=6
    untested 'thrown away' --trials 300 --failure tpyo -- "$RACE"
    jostle 0 hunt --trials 300 --ignore 'do not balance' -- "$RACE"
    noted 'left out: [1-9]'
}

test_a_cell_that_got_no_time_is_untested_and_its_bug_not_gone() {
    jq -n --arg race "$RACE" '{format: 1, scenarios: [{name: "slow", command: "sleep 100"},
        {name: "race", command: [$race]}]}' >scenarios.json
    jostle 1 run --only race --no-shrink --time 2m
    mv out first
    jostle 125 run --only race --trials 1 --baseline first
    holds '.cells[0] | .verdict == "untested" and .gone == []'
    jostle 1 run --suite-time 6s --no-shrink --baseline first
    holds '[.cells[] | .verdict] == ["untested", "fail"] and .cells[1].gone == []'
}

test_a_default_time_stretches_for_a_long_test() {
    jq -n --arg habits "$HABITS" --arg race "$RACE.so" '{format: 1, scenarios: [{name: "long",
        command: [$habits, "nap=2600", "plugin=" + $race]}]}' >scenarios.json
    jostle 1 run --no-shrink
    holds '.cells[0] | .findings[0].signal == "SIGSEGV" and .first_failure_seconds > 5'
}

test_a_first_trial_that_outlasts_the_time_ends_with_its_stacks() {
    untested 'first trial had not ended' --time 1s -- "$HABITS" thread spin
    holds '.cells[0] | .trials == 0 and (.warnings[0] | .kind == "unfinished" and .stack[0].function == "spin")'
    shows stdout '^advice: .*only slow'
}

test_an_interruption_shows_the_stacks_of_a_first_trial() {
    env --default-signal "$JOSTLE" hunt --out out -- "$HABITS" count spin >stdout 2>stderr &
    local driver=$!
    eventually test -s runs
    kill -INT "$driver"
    wait "$driver" || true
    holds '.interrupted == "SIGINT" and any(.cells[0].warnings[0].stack[]; .function == "main")'
    shows stdout 'main \(habits.c'
}

test_a_failure_is_printed_before_its_cause_is_known() {
    "$JOSTLE" hunt --out out --jobs 1 -- sh -c 'echo >>runs; case $(wc -l <runs) in 1) ;; 2 | 3) kill -ABRT $$ ;;
        *) exec sleep 170 ;; esac' >stdout 2>stderr &
    local driver=$!
    eventually grep -q '^found: sh: crash: SIGABRT' stdout
    lacks stdout '^cause'
    kill "$driver"
    wait "$driver" || true
}

test_a_crash_behind_a_parent_that_exits_0_is_a_failure() {
    local crash='.signal == "SIGSEGV" and .stack[0].function == "give_up"'
    finds "$crash and .replay.failed > 10" -- sh -c '"$0"; echo done' "$RACE"
    finds "$crash" --no-shrink -- sh -c '"$0" | tee log' "$RACE"
    finds '.signal == "SIGABRT"' --no-shrink -- sh -c '"$0" count only=1 crash=6; true' "$HABITS"
}

test_a_death_test_is_said_and_hides_nothing() {
    jostle 0 hunt --trials 60 -- "$HABITS" death_test thread
    noted 'crashes in every undisturbed trial.*death_test'
    finds '.stack[0].function == "give_up"' --no-shrink -- sh -c '"$0" death_test; "$1"; true' "$HABITS" "$RACE"
    finds '.summary | startswith("status 3: error")' --no-shrink -- \
        sh -c '"$0" death_test; exec "$1" exit' "$HABITS" "$RACE"
}

test_two_failing_tests_are_two_findings() {
    needs_instruction_pauses
    local both='["Shop.KeepsTheLowestPrice", "Shop.SellsOut"]'
    jostle 1 hunt --keep-going --no-shrink --trials 300 -- "$PROGRAMS/two_cases"
    holds ".cells[0].findings | (map(.test) | sort) == $both and (map(.id) | unique | length) == 2"
    shows stdout '^exit: Shop.SellsOut: .*'
    for expect in '{"test": "SellsOut"}' '{"output": "SellsOut"}'; do
        jq -n --arg program "$PROGRAMS/two_cases" --argjson expect "$expect" \
            '{format: 1, scenarios: [{name: "shop", command: [$program], expect: $expect}]}' >scenarios.json
        jostle 1 run --keep-going --no-shrink --trials 300
        holds '.cells[0].reason == "it failed, but not in the way expected"'
    done
}

test_a_broken_test_is_told_from_a_flaky_one_and_77_skips() {
    jq -n --arg race "$RACE" --arg habits "$HABITS" '{format: 1, scenarios: [
        {name: "exits", command: "false"}, {name: "aborts", command: [$habits, "crash=6"]},
        {name: "flaky", command: [$race]}, {name: "skips", command: ["sh", "-c", "echo no GPU; exit 77"]}]}' >scenarios.json
    jostle 1 run --no-shrink --time 2m
    holds '[.cells[] | [.verdict, .broken]] == [["error", true], ["fail", true], ["fail", false], ["skip", false]]'
    shows stdout '^exits +error [0-9/]+ broken'
    shows stdout '^aborts +fail [0-9/]+ broken'
    lacks stdout '^flaky .*broken'
    holds '.cells[3].reason | test("no GPU")'
}
