# shellcheck shell=bash
# compare: its verdicts on good and bad fixes, its costs, and its refusals.

MODELS=$BUILD/lib/jostle/scenarios

# A thread publishes an object before it has filled it in. The argument picks the repair.
build_subject() {
    need cc
    cat >publish.c <<'END'
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile shared;
static volatile int ready;
static int value = 1;
static const char *repair;

__attribute__((noinline)) static void publish(void)
{
#ifdef REORDER
    shared = &value;
    ready = 1;
#else
    ready = 1;
    shared = &value;
#endif
}

static void *use(void *unused)
{
    if (!ready)
        return unused;
    if (!strcmp(repair, "sleep"))
        usleep(100000);
    return *shared ? unused : &value;
}

int main(int argc, char **argv)
{
    pthread_t user;
    repair = argc > 1 ? argv[1] : "";
    pthread_create(&user, NULL, use, NULL);
    publish();
    pthread_join(user, NULL);
    if (getenv("BALLAST"))
        memset((shared = malloc(24 << 20)), 1, 24 << 20);
    if (!strcmp(repair, "abort"))
        abort();
}
END
    cc -O1 -g -pthread publish.c -o old
    cc -O1 -g -pthread -DREORDER publish.c -o new
}

test_a_real_fix_is_proved_and_priced() {
    build_subject
    jostle 0 compare --trials 100 ./old "BALLAST=1 './new'"
    holds '[.cells[] | [.variant, .verdict]] == [["old", "fail"], ["new", "pass"]]'
    holds '.comparison | .verdict == "fixed" and .p_value < 0.001 and .old_tally.failed >= 5 and
        .new_tally == {trials: .old_tally.trials, failed: 0} and .fresh_hunt.trials >= 100'
    holds '.comparison.costs | map(.name) == ["wall time", "CPU time", "peak memory"] and
        .[2].ratio.low > 1.5'
    shows stdout '^fixed: '
}

test_a_sleep_is_no_fix() {
    build_subject
    jostle 1 compare ./old './old sleep'
    holds '.comparison.verdict == "still-fails" and .cells[1].findings[0].signal == "SIGSEGV"'
    jostle 1 replay "out/$(jq -r '.cells[1].findings[0].recipe' out/result.json)" --trials 10
}

test_a_different_failure_still_fails() {
    build_subject
    jostle 1 compare ./old './new abort'
    holds '[.cells[].findings[0].signal] == ["SIGSEGV", "SIGABRT"]'
}

test_the_three_bad_fixes_are_rejected() {
    jostle 1 compare "'$MODELS/fork' unlocked" "'$MODELS/fork' dummy-setenv"
    holds '.cells[1].findings[0].kind == "deadlock"'
    jostle 1 compare "'$MODELS/fork' unlocked" "'$MODELS/fork' fork-lock"
    "$MODELS/getenv" libc-frees || skip "this libc's getenv cannot crash"
    jostle 1 compare "'$MODELS/getenv' unlocked" "'$MODELS/getenv' reader-lock"
}

test_nothing_is_proved_unless_the_old_build_fails() {
    build_subject
    jostle 125 compare --trials 30 ./new ./new
    holds '.comparison | .verdict == "inconclusive" and (.reason | test("never failed"))'
    jostle 125 compare --trials 30 ./new './new abort'
    holds '.comparison.reason | test("only the new build failed")'
}

test_a_build_that_is_covered_less_is_not_fixed() {
    build_subject
    jostle 125 compare --trials 100 ./old true
    holds '.comparison | (.reason | test("not covered as well")) and .p_value == null'
    jostle 1 compare ./old 'env LD_PRELOAD=libm.so.6 ./old'
    cc -static -O1 -pthread publish.c -o static || skip "cannot link statically"
    jostle 125 compare --trials 100 ./old './static sleep'
    holds '.comparison | (.reason | test("never disturbed")) and .p_value == null'
    lacks stdout 'p = '
}

test_pauses_that_did_not_carry_over_give_no_p_value() {
    needs_instruction_pauses
    sed 's/counter++/__atomic_fetch_add(\&counter, 1, __ATOMIC_RELAXED)/; s/\bcount\b/add_one/' \
        "$ROOT/tests/programs/increment.c" >atomic.c
    cc -O2 -g -pthread atomic.c -o atomic
    jostle 0 compare --trials 300 "$PROGRAMS/increment" ./atomic
    holds '.comparison | .verdict == "fixed" and .not_carried_over != [] and .p_value == null'
    shows stdout 'p-value'
}

test_a_recipe_asks_about_its_own_bug_only() {
    needs_instruction_pauses
    jostle 1 hunt -- "$PROGRAMS/two_cases" --gtest_filter=Shop.SellsOut
    cp out/recipes/*.json recipe.json
    jostle 1 compare --recipe recipe.json "$PROGRAMS/two_cases" "$PROGRAMS/two_cases"
    holds '.comparison.reason | test("Expected.*stock")'
    sed 's/^    int left = stock;$/    static std::mutex lock;\n    std::lock_guard<std::mutex> held(lock);\n&/;
        s/^#include <thread>/#include <mutex>\n&/' "$ROOT/tests/programs/two_cases.cpp" >half.cpp
    c++ -O2 -g -pthread half.cpp -o half -lgtest_main -lgtest
    jostle 0 compare --recipe recipe.json --trials 300 --no-shrink "$PROGRAMS/two_cases" ./half
    holds '[.cells[].findings[0].test] == ["Shop.SellsOut", "Shop.KeepsTheLowestPrice"]'
    jostle 125 compare --recipe recipe.json --trials 30 ./half ./half
    holds '.comparison.reason | test("recipe never gave")'
    jostle 125 compare --recipe missing.json true true
    shows stderr 'missing.json'
}

test_a_broken_command_is_inconclusive() {
    build_subject
    jostle 125 compare ./old false
    holds '[.cells[].verdict] == ["skip", "error"] and
        (.comparison.reason | startswith("the new build could not be tested"))'
    jostle 125 compare false ./new
    holds '.comparison.reason | startswith("the old build could not be tested")'
}

test_an_interrupted_comparison_proves_nothing() {
    build_subject
    "$JOSTLE" compare --out out --time 1m ./old ./new >stdout 2>stderr &
    eventually compgen -G 'out/recipes/*'
    kill -TERM $!
    local status=0
    wait $! || status=$?
    [[ $status == 143 ]] || die "exit status $status"
    holds '.interrupted == "SIGTERM" and .comparison.verdict == "inconclusive"'
}

test_variants_are_compared_at_each_thread_count() {
    cat >scenarios.json <<'END'
{"format": 1, "scenarios": [
  {"name": "booster", "library": "{bundled}/booster.so", "threads": [2, 4], "variants": {
    "unlocked": {"actors": ["create_and_free"]}, "mutex": {"actors": ["create_under_mutex"]},
    "wide": {"actors": ["create_under_mutex"], "threads": [8]}}}]}
END
    jostle 0 compare --file scenarios.json --trials 300 booster/unlocked booster/mutex
    holds '[.cells[].variant] == ["unlocked", "mutex"] and .comparison.fresh_hunt.trials >= 600'
    holds '[.comparison.costs[] | select(.unit == "ops/s") | .name] ==
        ["throughput, 2 threads", "throughput, 4 threads"]'
    jostle 125 compare --file scenarios.json booster/unlocked booster/mutx
    shows stderr 'no variant "booster/mutx"; the nearest is booster/mutex'
    jostle 125 compare --file scenarios.json booster/unlocked booster/wide
    shows stderr 'share no thread count'
}

# A call holds the lock for at least 2 ms, so no number of threads makes more than 500 a second.
test_a_global_lock_shows_as_lost_scaling() {
    need cc
    cat >nap.c <<'END'
#include <jostle.h>
#include <pthread.h>
#include <unistd.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
JOSTLE_FUNCTION(unlocked) { return usleep(2000); }
JOSTLE_FUNCTION(locked) { return pthread_mutex_lock(&lock) || usleep(2000) || pthread_mutex_unlock(&lock); }
END
    cc -shared -fPIC -I"$ROOT/include" nap.c -o nap.so
    echo '{"format": 1, "scenarios": [{"name": "nap", "library": "nap.so", "threads": 16,
        "variants": {"old": {"actors": "unlocked"}, "new": {"actors": "locked"}}}]}' >scenarios.json
    jostle 125 compare --file scenarios.json --trials 1 nap/old nap/new
    holds '.comparison.costs[-1] | .name == "throughput, 16 threads" and .new_value <= 500 and
        .ratio.value < 1'
    holds 'all(.comparison.costs[]; .unit != "bytes" or ([.old_value, .new_value] | max) >= 4e6)'
}

test_bad_commands_are_refused_at_once() {
    jostle 125 compare true
    shows stderr 'too few arguments'
    jostle 125 compare true ./missing
    shows stderr 'the new command: cannot run ./missing'
    jostle 125 compare 'true | true' true
    shows stderr '^jostle: the old command: '
    [[ ! -e out ]] || die "a refusal left output"
}
