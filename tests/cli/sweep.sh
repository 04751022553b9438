# shellcheck shell=bash disable=SC2016 # what is quoted is for jq
# Many cells under one budget, accepted findings, and what one night hands to the next.

export LOG=$PWD/log
SHELF=$PROGRAMS/shelf

# sweep STATUS 'TEST...' OPTION...
sweep() {
    rm -f "$LOG"
    jostle "$1" suite "${@:3}" --list "printf '%s\n' $2" -- "${PROGRAM:-$SHELF}" '{test}'
}

# of TEST FILTER: the jq filter is true of that test's cell.
of() {
    holds "[.cells[] | select(.test == \"$1\") | $2] == [true]"
}

id_of() {
    jq -er --arg summary "$1" 'first(.cells[].findings[] | select(.summary | test($summary))).id' \
        out/result.json
}

needs_two_cpus() {
    (($(nproc) > 1)) || skip "one CPU runs one cell at a time"
}

test_tests_without_threads_and_broken_ones_are_set_aside() {
    sweep 125 'plain.1 plain.2 broken correct'
    holds '[.cells[].verdict] == ["error", "pass", "pass", "pass"]'
    of broken '.broken and .perturbed == 0'
    of correct '.perturbed > 0 and .coverage.conflicts.tried > 0'
    holds 'all(.cells[2:][]; .trials == 1 and .coverage.only_repeated)'
}

test_each_test_is_run_once_and_then_disturbed_before_any_goes_on() {
    sweep 0 'correct.1 correct.2 plain.3' --jobs 1 --trials 40 --timeout 1m
    [[ $(head -n 3 "$LOG" | sort | xargs) == 'correct.1 correct.2 plain.3' ]] ||
        die "the plain runs did not come first"
    # A turn starts with a fork server, which notes the name once more.
    [[ $(tail -n +4 "$LOG" | uniq | head -n 2 | sort | xargs) == 'correct.1 correct.2' ]] ||
        die "the first rounds did not come next"
    (($(tail -n +4 "$LOG" | uniq | wc -l) >= 3)) || die "one test used all of its trials at once"
    holds '[.cells[].trials] == [40, 40, 1]'
}

test_one_bug_in_many_tests_is_one_finding() {
    needs_instruction_pauses
    sweep 1 'books.1 books.2 books.3 stock correct' --time 2m --trials 2000
    holds '[.cells[].verdict] == ["fail", "fail", "fail", "pass", "fail"]'
    holds '[.cells[].findings[].id] | (unique | length) == 2 and (.[:3] | unique | length) == 1'
    holds 'any(.cells[].findings[]; .tests == ["books.1", "books.2", "books.3"])'
}

test_cells_run_side_by_side() {
    needs_two_cpus
    sweep 0 'meets.a meets.b' --timeout 1m
}

test_a_sleeping_test_leaves_its_cpu_to_a_busy_one() {
    needs_two_cpus
    need python3
    local two
    two=$(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2], sep=",")')
    echo 'until [ -e begun ]; do :; done' >a-spins
    echo 'until [ -e begun ]; do sleep 0.5; done' >b-sleeps
    echo ': >begun' >c-begins
    exits 0 taskset -c "$two" "$JOSTLE" suite --out out --perturb none --trials 1 --timeout 20s \
        --list 'ls ?-*' -- sh './{test}'
    holds 'all(.cells[]; .trials == 1 and .failed == 0 and .warnings == [])'
}

test_tests_that_share_a_name_do_not() {
    needs_two_cpus
    sweep 0 'holds.1 holds.2 holds.3 holds.4' --trials 8
    holds 'all(.cells[]; .trials == 8 and .failed == 0 and .warnings == [])'
}

test_a_runners_locks_and_serial_marks_are_kept() {
    need cmake
    needs_two_cpus
    local mark
    for mark in 'RESOURCE_LOCK folder' 'RUN_SERIAL 1'; do
        printf "add_test(%s $SHELF holds_unseen)\n" a b c >CTestTestfile.cmake
        echo "set_tests_properties(a b c PROPERTIES $mark)" >>CTestTestfile.cmake
        jostle 0 suite --trials 8 -- ctest
        holds 'all(.cells[]; .trials == 8 and .failed == 0 and .warnings == [])'
    done
}

test_a_failure_that_needs_a_neighbour_is_a_warning() {
    needs_two_cpus
    sweep 0 'intrudes.spot minds.spot' --timeout 1m
    of minds.spot '.findings == [] and [.warnings[].kind] == ["neighbours"]'
}

# with_helper STATUS SIGNAL OUTPUT OPTION...: a test that exits 0, and whose child gets the signal in
# the second run.
with_helper() {
    rm -f runs
    jostle "$1" suite --trials 4 --no-shrink "${@:4}" --list 'echo a' -- \
        sh -c '"$0" thread count only=2 "crash=$1" 2>/dev/null; printf "$2"; : {test}' "$PROGRAMS/habits" "$2" "$3"
}

test_a_helper_that_aborts_in_a_test_that_says_it_passed_is_a_warning() {
    with_helper 0 6 'ok 1 - a\n'
    of a '.failed == 0 and .findings == [] and [.warnings[].kind] == ["child"]'
    shows stdout '^child warning: .*SIGABRT'
    rm runs
    jostle 1 replay --trials 4 "out/$(jq -r '.cells[0].warnings[0].recipe' out/result.json)"
    with_helper 1 6 'ok 1 - a\n' --strict
    with_helper 1 11 'ok 1 - a\n'
    with_helper 1 6 'done\n'
}

test_a_known_warning_cuts_no_other_trial_short() {
    # Names under /proc are taken for private, so these trials do not seem to share any.
    cat >steps <<'END'
run=1
until mkdir "/proc/self/cwd/$run" 2>/dev/null; do run=$((run + 1)); done
case $run in
1) "$1" crash=6 ;;
3 | 5) sleep 0.1; "$1" crash=6 ;;
4) sleep 1; mkdir /proc/self/cwd/finished ;;
esac 2>/dev/null
echo 'ok 1'
END
    jostle 0 suite --perturb none --jobs 2 --trials 5 --list 'echo a' -- sh steps "$PROGRAMS/habits" '{test}'
    of a '.warnings[0].count == 3'
    [[ -e finished ]] || die "the fourth trial was cut short"
}

test_a_budget_that_is_too_small_is_announced_and_passes_nothing_untested() {
    sweep 125 "$(echo slow.{1..400})" --suite-time 3s --jobs 2
    shows stdout 'budget: 3 s cannot cover all tests'
    holds 'any(.cells[]; .trials == 0 and .verdict == "untested")'
    holds 'all(.cells[]; .verdict == "untested" or (.verdict == "pass" and .perturbed > 0))'
}

test_a_test_that_never_ends_gives_way() {
    needs_instruction_pauses
    sweep 1 'endless stock' --jobs 1 --suite-time 8s --no-shrink
    of stock '.verdict == "fail"'
    of endless '.verdict == "untested" and .warnings[0].kind == "unfinished"'
}

test_each_build_step_serves_its_own_cells() {
    needs_instruction_pauses
    jq -n --arg programs "$PROGRAMS" '{format: 1, defaults: {command: "./subject books"},
        scenarios: [{name: "buggy", build: "cp \($programs)/shelf subject", expect: "fail"},
                    {name: "other", build: "cp /bin/true subject", trials: 3}]}' >scenarios.json
    jostle 0 run --suite-time 2m --no-shrink
    holds '[.cells[].verdict] == ["reproduced", "pass"]'
}

test_shards_divide_a_suite() {
    local shard
    for shard in 1 2; do
        sweep 0 'plain.1 plain.2 plain.3' --shard "$shard/2"
        mv out "shard$shard"
    done
    holds '[.cells[].test] == ["plain.1", "plain.3"]' shard1/result.json
    jostle 0 report shard1 shard2
    holds '[.cells[].test] == ["plain.1", "plain.2", "plain.3"]'
}

test_a_merge_clears_the_parts_of_the_last_but_for_what_was_changed() {
    local night shard first second
    for night in 1 2; do
        for shard in 1 2; do
            exits 1 "$JOSTLE" suite --out "shard$shard" --shard "$shard/2" --no-shrink --trials 3 \
                --list 'echo a; echo b' -- sh -c 'echo {test}; kill -SEGV $$'
        done
        jostle 1 report shard1 shard2
        ((night == 1)) || break
        { read -r first && read -r second; } < <(jq -r '.cells[].findings[0].recipe' out/result.json)
        echo >>"out/$second"
        cp "out/$second" "out/$second.mine.json"
    done
    [[ ! -e out/${first%/recipes/*} ]] || die "the first part is still there"
    diff <(cd out && find parts -type f ! -name .disposable | sort) <({
        jq -r '.cells[].findings[0] | .recipe, .log' out/result.json
        printf '%s\n' "$second" "$second.mine.json"
    } | sort)
}

test_an_interrupted_sweep_keeps_what_it_has() {
    "$JOSTLE" suite --out out --jobs 1 --list 'echo correct; echo endless; echo plain' \
        -- "$SHELF" '{test}' >stdout 2>stderr &
    local pid=$! status=0
    eventually grep -qs endless "$LOG"
    kill -TERM "$pid"
    wait "$pid" || status=$?
    ((status == 143)) || die "exit status $status"
    holds '[.cells[] | [.verdict, .trials]] == [["untested", 1], ["skip", 0], ["skip", 0]]'
}

test_the_search_looks_behind_an_accepted_finding() {
    needs_instruction_pauses
    finds '.accepted == false' -- "$SHELF" books
    local books stock
    books=$(id_of audit)
    jostle 0 hunt --trials 300 --accept "$books" -- "$SHELF" books
    holds '.cells[0] | .verdict == "pass" and .trials == 300 and [.findings[].accepted] == [true]'
    jostle 1 hunt --time 2m --accept "$books" -- "$SHELF" two_bugs
    holds '[.cells[0].findings[] | select(.accepted | not).summary | test("take_stock")] == [true]'
    stock=$(id_of take_stock)
    jq -n --arg shelf "$SHELF" --arg books "$books" '{format: 1, scenarios: [{name: "known",
        command: [$shelf, "two_bugs"], trials: 300, accept: [$books]}]}' >scenarios.json
    jostle 0 run --accept "$stock"
    holds '[.cells[0].findings[].accepted] == [true, true]'
}

test_a_finding_is_accepted_in_every_test_that_it_fails() {
    needs_instruction_pauses
    sweep 1 books.1 --time 2m
    sweep 0 'books.2 books.3' --trials 200 --accept "$(id_of audit)"
    holds 'all(.cells[]; .verdict == "pass" and [.findings[].accepted] == [true])'
}

test_the_baselines_recipes_are_replayed_first() {
    needs_instruction_pauses
    sweep 1 'correct stock' --time 2m --trials 2000
    local id
    id=$(id_of take_stock)
    sweep 1 'correct stock' --trials 4 --baseline out --jobs 1
    [[ $(head -n 1 "$LOG") == stock ]] || die "the test that failed was not the first"
    of stock "(.findings[0] | .id == \"$id\" and .novelty == \"known\")
        and any(.notes[]; test(\"earlier recipe\"))"
}

test_new_changed_and_least_covered_tests_come_first() {
    sweep 0 'correct.a' --trials 60
    mv out a
    sweep 0 'correct.b' --trials 10
    jq -s '.[0].cells += .[1].cells | .[0]' a/result.json out/result.json >both.json
    sweep 0 'correct.a correct.b correct.c' --trials 10 --jobs 1 --baseline both.json
    [[ $(head -n 3 "$LOG" | xargs) == 'correct.c correct.b correct.a' ]] || die "the wrong order"
    of correct.a ".perturbed_before == $(jq '.cells[0].perturbed' a/result.json)"

    mkdir changed
    cc -pthread -D_GNU_SOURCE "$ROOT/tests/programs/shelf.c" -o changed/shelf
    PROGRAM=changed/shelf sweep 0 'correct.a' --trials 10 --baseline both.json
    of correct.a ".perturbed_before == 0 and .build != $(jq '.cells[0].build' a/result.json)"
}
