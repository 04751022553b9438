# shellcheck shell=bash disable=SC2016 # jq has variables too
# From night to night: stored recipes, baselines, a shared budget, and bisecting.

# write_counter GUARDED: a counter that two threads raise, under a mutex if GUARDED is 1.
write_counter() {
    cat >counter.c <<END
#include <assert.h>
#include <pthread.h>

#define GUARDED $1
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int count;

__attribute__((noinline)) static void raise_count(void)
{
    int seen = count;
    count = seen + 1;
}

static void *work(void *unused)
{
    if (GUARDED)
        pthread_mutex_lock(&lock);
    raise_count();
    if (GUARDED)
        pthread_mutex_unlock(&lock);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
    assert(count == 2);
}
END
}

compile() {
    cc -O1 -g -pthread counter.c -o counter
}

# Leaves the racy program, its scenario, and the recipe of its failure in kept/.
first_night() {
    need cc
    write_counter 0
    compile
    mkdir kept
    echo '{"format": 1, "scenarios": [{"name": "counter", "command": "./counter",
        "recipes": "kept"}]}' >scenarios.json
    jostle 1 run --time 2m
    cp out/recipes/*.json kept
    mv out first
}

test_a_bug_that_comes_back_fails_at_once() {
    first_night
    write_counter 1
    compile
    jostle 0 run --trials 50 --baseline first
    holds '.cells[0] | (.gone | length) == 1 and ([.notes[]?] | join(" ") | test("stale") | not)'
    write_counter 0
    compile
    # A recipe gets three trials, and a loaded machine can spoil them all.
    for copy in {2..5}; do cp kept/counter-1.json "kept/counter-$copy.json"; done
    jostle 1 run --time 2m --baseline first
    holds '.cells[0] | .first_failure_trial <= 16 and .findings[0].novelty == "known"'
    noted 'failed under the stored recipe counter-[1-5].json'
    holds ".seed != $(jq .seed first/result.json)"
    shows stdout "^seed: $(jq -r .seed out/result.json)"
}

# write_tallies EXTRA STEP: two functions that two threads call. EXTRA is code that moves them.
write_tallies() {
    cat >tallies.c <<END
#include <pthread.h>
static _Atomic int hits, misses;
$1
__attribute__((noinline)) static void count_hit(void) { hits += 1; }
__attribute__((noinline)) static void count_miss(void) { misses += $2; }
static void *work(void *unused) { count_hit(); count_miss(); return unused; }
int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
}
END
    cc -O1 -g -pthread tallies.c -o tallies
}

test_the_ledger_counts_on_over_a_rebuild_but_anew_for_changed_code() {
    needs_instruction_pauses
    local counts='[.cells[0].ledger | scan("(.{8})(..)") | {key: .[0], value: .[1]}] | from_entries'
    echo '{"format": 1, "scenarios": [{"name": "tallies", "command": "./tallies"}]}' >scenarios.json
    write_tallies '' 2
    jostle 0 run --trials 100 --time 2m
    jq "$counts" out/result.json >first.json
    holds 'length == 2' first.json
    write_tallies 'int added(int n) { return n * n; }' 3
    jostle 0 run --trials 200 --time 2m --baseline out
    jq --slurpfile first first.json "$counts"' | [to_entries[] | $first[0][.key] as $before |
        if $before == null then "new" elif .value > $before then "more" else "kept" end] | sort' \
        out/result.json >changes.json
    holds '. == ["kept", "more", "new"]' changes.json
}

test_a_recipe_for_code_that_is_gone_is_stale() {
    first_night
    echo 'int main(void) { return 0; }' >counter.c
    compile
    jostle 0 run --trials 5
    shows stdout stale
}

test_another_failure_is_new() {
    first_night
    echo 'int main(void) { return *(volatile int *)8; }' >counter.c
    compile
    jostle 1 run --baseline first
    holds '.cells[0] | .findings[0].novelty == "new" and (.gone | length) == 1'
}

test_one_budget_replaces_those_of_the_file() {
    echo '{"format": 1, "defaults": {"command": "true", "time": "1h"},
        "scenarios": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}' >scenarios.json
    jostle 0 run --suite-time 600ms
    holds '[.cells[] | .verdict == "pass" and .trials > 0] == [true, true, true]'
}

# A project with two cells, of which one crashes once there is a file named broken.
documented_project() {
    need make
    mkdir bin && ln -s "$JOSTLE" bin/jostle
    PATH=$PWD/bin:$PATH
    unset MAKEFLAGS
    mkdir "$1" && cd "$1" || return
    echo 'all:' >Makefile
    cat >scenarios.json <<'END'
{"format": 1, "defaults": {"trials": 4, "perturb": "none"}, "scenarios": [
  {"name": "a", "command": "true"}, {"name": "b", "command": "sh -c '! test -e broken || kill -SEGV $$'"}]}
END
}

test_the_documented_github_job_publishes_only_tonights_summary() {
    documented_project project
    local search publish
    search=$(sed -n '/^      - run: |$/,/^      - if/s/^ \{10\}//p' "$ROOT/docs/nightly.md")
    publish=$(sed -n 's/^ *run: \(.*GITHUB_STEP_SUMMARY.*\)/\1/p' "$ROOT/docs/nightly.md")
    exits 0 bash -ec "$search"
    touch broken
    exits 1 bash -ec "$search"
    holds '.cells[1].findings[0].novelty == "new"' night/result.json
    exits 0 env GITHUB_STEP_SUMMARY=second bash -ec "$publish"
    shows second SIGSEGV
    rm -r last-night scenarios.json
    exits 125 bash -ec "$search"
    exits 0 env GITHUB_STEP_SUMMARY=third bash -ec "$publish"
    [[ $(<third) == 'jostle did not finish' ]] || die "published: $(<third)"
}

test_the_documented_gitlab_jobs_work() {
    documented_project project
    local search verdict
    search=$(sed -n '/^search:/,/^$/s/^    - //p' "$ROOT/docs/nightly.md")
    verdict=$(sed -n '/^verdict:/,/^$/s/^  script: //p' "$ROOT/docs/nightly.md")
    for node in 1 2 3 4; do
        ((node == 1)) || exits 125 sh -ec "$verdict"
        exits 0 env CI_PIPELINE_ID=77 CI_NODE_INDEX=$node CI_NODE_TOTAL=4 sh -ec "$search"
    done
    exits 0 sh -ec "$verdict"
    holds '.seed == "77" and [.cells[].trials] == [4, 4]' night/result.json
    shows night/junit.xml 'tests="2" failures="0" errors="0"'
}

test_the_documented_cron_job_prints_only_after_a_failure() {
    need git
    documented_project upstream
    git init -q . && git add . && git -c user.name=test -c user.email=test@localhost commit -qm first
    cd .. && git clone -q upstream project
    local job
    job=$(sed -n 's|/usr/local/bin/||; s/^17 2 \* \* \* //p' "$ROOT/docs/nightly.md")
    exits 0 env -C project jostle run --out night
    exits 0 env -i HOME="$PWD" PATH="$PATH" sh -c "$job"
    [[ ! -s stdout && ! -s stderr ]] || die "a good night sent mail"
    touch project/broken
    exits 0 env -i HOME="$PWD" PATH="$PATH" sh -c "$job"
    shows stdout '^Not as expected: 1 fail \(1 finding, 1 new\); the rest: 1 pass$'
    holds '.cells[1].findings[0].novelty == "new"' project/night/result.json
}

# bisect_finds COMMIT SUBCOMMAND ARG...
bisect_finds() {
    git bisect start HEAD HEAD~5 >/dev/null
    # shellcheck disable=SC2016 # the inner shell expands it
    exits 0 git bisect run sh -c 'cc -O1 -g -pthread counter.c -o counter || exit 125; "$@"' sh \
        "$JOSTLE" "$2" --out out "${@:3}"
    shows stdout "^$1 is the first bad commit"
    git bisect reset >/dev/null 2>&1
}

test_bisect_finds_the_commit_that_brought_a_race() {
    need git
    need cc
    git init -q .
    local step guilty
    for step in 0 1 2 3 4 5; do
        write_counter $((step < 3))
        for ((line = 0; line < step; line++)); do sed -i "1i int added_$line;" counter.c; done
        git add counter.c
        git -c user.name=test -c user.email=test@localhost commit -q -m "step $step"
        [[ $step != 3 ]] || guilty=$(git rev-parse HEAD)
    done
    bisect_finds "$guilty" hunt --trials 1000 -- ./counter
    compile
    jostle 1 hunt -- ./counter
    cp out/recipes/*.json recipe.json
    bisect_finds "$guilty" replay recipe.json
}
