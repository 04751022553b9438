# shellcheck shell=bash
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
    jostle 1 run --time 20s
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
    jostle 1 run --baseline first
    holds '.cells[0] | .first_failure_trial <= 4 and .findings[0].novelty == "known"'
    noted 'failed under the stored recipe counter-1.json'
    holds ".seed != $(jq .seed first/result.json)"
    shows stdout "^seed: $(jq -r .seed out/result.json)"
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
