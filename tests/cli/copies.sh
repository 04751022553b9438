# shellcheck shell=bash disable=SC2016 # the trials' own shells expand what is quoted
# Copies of a test stay out of each other's way, and so do failed trials of the next.

HABITS=$PROGRAMS/habits
RACE=$PROGRAMS/race

collides() {
    jostle 0 hunt --trials 12 -- "$@"
    holds '.cells[0] | .trials == 12 and .failed == 0'
    noted 'one trial at a time'
}

test_a_fixed_port_or_file_is_run_one_at_a_time() {
    (($(nproc) > 1)) || skip "one CPU runs one trial at a time anyway"
    collides "$HABITS" "port=$("$HABITS" port=0)" thread nap=10
    collides sh -c 'mkdir held || exit 1; sleep 0.01; rmdir held'
    collides "$HABITS" "named_semaphore=/jostle-test-$$"
    touch database
    collides "$HABITS" lock_file=database thread nap=10
    collides "$HABITS" own_log=app.log
    [[ ! -e app.log ]] || die "the log was left behind"
}

test_names_of_a_trials_own_keep_it_parallel() {
    jostle 0 hunt --trials 12 -- sh -c 'cd "$TMPDIR" && "$0" own_log=app.log' "$HABITS"
    holds '.cells[0].notes == []'
    jostle 0 hunt --trials 12 -- sh -c '"$0" own_log=log.$$ port=0' "$HABITS"
    holds '.cells[0].notes == []'
}

test_copies_of_a_static_program_are_found_to_collide() {
    (($(nproc) > 1)) || skip "one CPU runs one trial at a time anyway"
    cc -static -pthread -D_GNU_SOURCE "$ROOT/tests/programs/habits.c" -o static 2>/dev/null ||
        skip "cannot link statically"
    collides ./static "port=$("$HABITS" port=0)" nap=20
}

test_a_race_beside_a_fixed_port_is_still_found() {
    finds '.signal == "SIGSEGV" and .pauses != [] and .control.failed == 0' \
        -- "$HABITS" "port=$("$HABITS" port=0)" "plugin=$RACE.so"
}

test_a_failure_under_the_users_own_load_is_a_failure() {
    finds '.summary | test("bind")' --jobs 4 -- "$HABITS" "port=$("$HABITS" port=0)" thread nap=20
    holds '.jobs == 4' out/recipes/*.json
    jq -n --arg habits "$HABITS" '{format: 1, scenarios: [{name: "crowded", jobs: 4,
        command: [$habits, "work_folder=work", "nap=20"]}]}' >scenarios.json
    jostle 1 run --no-shrink
}

test_what_a_failed_trial_leaves_is_moved_and_hides_nothing() {
    echo precious >kept
    finds '.signal == "SIGSEGV" and .replay.failed > 10 and .symptoms == []' \
        -- sh -c 'echo >>kept; exec "$0" work_folder=work plugin="$1"' "$HABITS" "$RACE.so"
    holds '.cells[0].findings | length == 1'
    noted 'moved to the output folder'
    [[ ! -e work ]] || die "the folder is still in the way"
    compgen -G 'out/leftovers/*/work' >/dev/null || die "the folder was not kept"
    shows kept precious
}

test_a_leftover_of_the_first_trial_is_moved_only_if_it_is_in_the_way() {
    finds '.signal == "SIGABRT" and .replay.failed == .replay.trials' -- "$HABITS" work_folder=work crash=6
    holds '.cells[0] | .broken and (.findings | length) == 1'
    [[ ! -e work ]] || die "the folder is still in the way"
    jostle 125 hunt -- sh -c 'mkdir -p cache; exit 3'
    [[ -d cache ]] || die "a cache was moved"
}

test_what_a_cancelled_trial_leaves_is_moved_across_file_systems() {
    local far
    far=$(mktemp -d /dev/shm/jostle-test-XXXXXX) || skip "there is no /dev/shm"
    jostle 125 hunt --time 2s -- sh -c 'echo mine >"$0/lock"; exec sleep 170' "$far"
    rmdir "$far"
    shows out/leftovers/*/lock mine
}

test_a_replay_counts_only_the_same_failure() {
    # The mark is in a file that was there before, so that it stays in the way.
    local command=(sh -c '[ -s mark ] && exit 3; "$0" || { echo >mark; kill -ABRT $$; }' "$RACE")
    : >mark
    finds '.kind == "crash" and .replay.trials > 0 and .replay.failed == 0' -- "${command[@]}"
    finds '.replay.failed > 0' -- "$RACE"
    cp out/recipes/race-1.json recipe.json
    jostle 1 replay recipe.json -- "$HABITS" thread crash=6
    holds '.cells[0] | .failed == 0 and .findings[0].signal == "SIGABRT" and
        (.reason | test("not in the way of the recipe"))'
}

test_reset_runs_before_each_trial_and_goes_into_the_recipe() {
    : >state
    jq -n --arg race "$RACE" '{format: 1, scenarios: [{name: "a", reset: "truncate -s 0 state",
        command: ["sh", "-c", "[ -s state ] && exit 3; echo >state; exec $0", $race]}]}' >scenarios.json
    jostle 1 run --time 2m
    holds '.cells[0].findings | length == 1 and .[0].signal == "SIGSEGV" and .[0].replay.failed > 10'
    jostle 1 replay out/recipes/a-1.json
    holds '.cells[0] | .failed > 10 and .reason == null'
    echo '{"format": 1, "scenarios": [{"name": "a", "command": "true", "reset": "ls missing"}]}' >scenarios.json
    jostle 125 run
    holds '.cells[0].reason | test("the reset step failed: ls missing: .*No such file")'
}

test_jobs_respect_the_limit_on_processes() {
    # The limit does not bind root, and counts all of a user's threads.
    local user=(setpriv --reuid $((1000000 + $$)) --regid 65534 --clear-groups)
    "${user[@]}" true || skip "cannot become another user"
    mkdir -p bin lib/jostle
    cp "$JOSTLE" "$HABITS" bin
    cp "$BUILD"/lib/jostle/{jostle-guardian,libjostle-runtime.so} lib/jostle
    chmod -R a+rwX .
    for jobs in '' --jobs=4; do
        ASAN_OPTIONS=detect_leaks=0 exits 0 "${user[@]}" prlimit --nproc=512 bin/jostle hunt --out out \
            --trials 30 $jobs -- bin/habits crowd=300
        holds '.cells[0] | .trials == 30 and .coverage.threads == 301'
    done
    noted 'at most 1 at a time.*limit on processes'
}

# distinct_seeds SOURCE TRIALS: how many of so many trials had a seed of their own.
distinct_seeds() {
    jostle 0 hunt --trials "$2" --jobs 2 -- "$HABITS" "seed=$1"
    sort -u "$1" | wc -l
}

test_a_seed_drawn_at_the_start_varies() {
    (($(distinct_seeds getrandom 1000) > 400)) || die "too few seeds from getrandom"
    (($(distinct_seeds clock 4000) > 800)) || die "too few seeds from the clock"
}
