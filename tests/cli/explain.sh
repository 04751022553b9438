# shellcheck shell=bash
# shellcheck disable=SC2016 # reports put names between backquotes
# Diagnoses, and the grouping of failures into findings. bundled.sh checks those of the five bugs.

# hunt_bug BUG [OPTION...]: leaves the first finding's summary and cause in ./told.
hunt_bug() {
    jostle 1 hunt --seed 1 --time 60s "${@:2}" -- "${CAUSES:-$PROGRAMS/causes}" "$1"
    jq -r '.cells[0].findings[0] | .summary, .cause[]?' out/result.json >told
}

finding() {
    holds ".cells[0].findings[0] | $1"
}

test_a_lost_update_names_the_variable_and_the_line_of_output() {
    hunt_bug lost_update
    finding '.diagnosis == "race" and .summary == "status 3: error: an apple is lost"'
    shows told 'paused in add_apple \(causes.c:[0-9]+\), (after|before) [a-z]+ing `apples`'
    shows told 'meanwhile thread [12] [a-z]+ it in add_apple'
    finding '(.steps | map(.kind) | index("pause") != null and last == "failure")'
    finding 'any(.pauses[]; .stack | map(.function) == ["add_apple", "run"])'
}

test_check_then_act_under_locks_names_the_variable_not_the_lock() {
    hunt_bug check_then_act
    finding '.diagnosis == "race" and (.message | contains("tickets == 0"))'
    shows told 'paused in sell_ticket .*`tickets`'
    lacks told '`first`'
}

test_use_after_free_says_who_allocated_and_who_freed() {
    hunt_bug use_after_free
    finding '.diagnosis == "use-after-free"'
    shows told 'allocated by thread 0 in make_job'
    shows told 'thread 2 freed .* in retire_job'
    finding '.other_stacks | map(.title) == ["allocated by thread 0", "freed by thread 2"]'
}

test_double_free_names_both_frees() {
    hunt_bug double_free
    finding '.diagnosis == "double-free"'
    shows told 'thread [12] freed it in retire_job'
    shows told 'thread [12] freed it again in retire_job'
}

test_uninitialised_memory() {
    hunt_bug uninitialised
    finding '.diagnosis == "uninitialised-memory"'
}

test_a_lock_cycle_says_who_holds_what() {
    hunt_bug lock_cycle
    finding '.diagnosis == "lock-cycle" and any(.stack[]; .function == "pthread_mutex_lock")'
    shows told 'thread 1 waits for the mutex `second` in lock_both .* held by thread 2'
    shows told 'thread 2 waits for the mutex `first` in lock_both .* held by thread 1'
    finding 'all(.stack[], .other_stacks[].frames[]; .module != "libjostle-runtime.so")'
}

test_locks_in_one_array_are_told_apart() {
    hunt_bug member_locks
    shows told 'thread 1 waits for the mutex `accounts\[2\].lock`'
    shows told 'thread 2 waits for the mutex `accounts\[1\].lock`'
}

test_heap_memory_is_named_by_the_pointer_to_it() {
    hunt_bug heap_member
    shows told 'paused in audit .*`account->audits`'
}

test_a_child_sees_what_a_paused_thread_had_half_changed() {
    hunt_bug torn_fork
    shows told 'paused in relabel .*`label`'
    shows told 'forked meanwhile, thread [0-9.]*f1 read it in fork_and_show'
}

test_a_failure_that_never_comes_back_says_so() {
    hunt_bug once
    finding '.diagnosis == null and .replay.failed == 0'
    shows told '^not isolated: it was seen'
}

test_unoptimised_library_code_is_put_down_to_its_caller() {
    need c++
    cat >counter.cpp <<'END'
#include <atomic>
#include <pthread.h>
struct Counter {
    std::atomic<long> hits{0};
    long peek() { return hits; }
    void store(long value) { hits = value; }
} counter;
int main()
{
    auto hit = [](void *) -> void * { counter.store(counter.peek() + 1); return nullptr; };
    pthread_t threads[2];
    for (auto &thread : threads) pthread_create(&thread, nullptr, hit, nullptr);
    for (auto &thread : threads) pthread_join(thread, nullptr);
    return counter.hits != 2;
}
END
    c++ -O0 -g -pthread counter.cpp -o counter
    CAUSES=./counter hunt_bug -
    shows told 'meanwhile thread [12] [a-z]+ it in Counter::(store|peek) '
    lacks told 'coming from'
}

test_a_lock_whose_holder_has_ended() {
    hunt_bug abandoned_lock
    finding '.diagnosis == "abandoned-lock"'
    shows told 'thread 1 locked it in keep_lock'
}

test_a_lost_wakeup_says_when_the_signal_came() {
    hunt_bug lost_wakeup
    finding '.diagnosis == "lost-wakeup"'
    shows told 'waits on the condition variable `changed` in await_ready'
    shows told 'thread 2 in announce .* before the wait began'
}

test_a_sleep_in_place_of_a_wait() {
    hunt_bug timing
    finding '.diagnosis == "timing-assumption"'
}

test_a_handler_replaced_by_a_library_that_bypasses_the_wrappers() {
    THIEF=$BUILD/lib/jostle/scenarios/transport.so hunt_bug deep_bound_thief
    finding '.diagnosis == "replaced-handler"'
    shows told 'the handler of SIGSEGV was forgive_fault'
    shows told 'replaced with report_fatal_signal .* of transport.so'
}

test_a_null_call_names_its_caller_and_blames_no_race() {
    hunt_bug null_call
    finding '.diagnosis == null'
    shows told 'a call to NULL from call_hook'
}

test_a_childs_crash_explains_the_exit_status() {
    hunt_bug child_crash
    finding '.kind == "exit" and .diagnosis == "use-after-free"'
    shows told 'status 1, after a child process was stopped at a read of a freed block in read_job'
}

test_a_timeout_shows_the_spinning_thread_and_is_one_finding() {
    hunt_bug endless --timeout 200ms --no-shrink --keep-going --trials 3
    holds '.cells[0].findings | length == 1'
    finding 'any(.stack[]; .function == "spin")'
}

test_one_bug_with_two_symptoms_is_one_finding() {
    hunt_bug two_symptoms --keep-going --trials 300
    holds '.cells[0].findings | length == 1'
    finding '[.summary, .symptoms[]?] | any(test("SIGSEGV")) and any(test("SIGABRT"))'
}

test_two_bugs_with_one_abort_are_two_findings() {
    hunt_bug two_bugs --keep-going --trials 300
    holds '.cells[0].findings | map(.cause | add | match("apples|pears").string) | sort == ["apples", "pears"]'
    holds '.cells[0].findings | .[0].summary == .[1].summary and .[0].id != .[1].id'
}

test_an_id_survives_another_seed_and_a_rebuild() {
    need cc
    hunt_bug use_after_free
    local id
    id=$(jq '.cells[0].findings[0].id' out/result.json)
    { printf '\n\n\n' && cat "$ROOT/tests/programs/causes.c"; } >moved.c
    cc -O0 -g -pthread moved.c -o rebuilt
    CAUSES=./rebuilt hunt_bug use_after_free --seed 2
    finding ".id == $id"
}

# The handler ends in a jump to free, and so is missing from the stack of that call.
test_a_block_that_an_exit_handler_frees_is_shown_with_that_handler() {
    needs_instruction_pauses
    cat >late.c <<'END'
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
volatile int *counts;
void clear_up(void) { free((void *)counts); }
void *count(void *unused) { counts[0]++; return unused; }
int main(void)
{
    pthread_t thread;
    counts = calloc(4, sizeof *counts);
    atexit(clear_up);
    pthread_create(&thread, NULL, count, NULL);
    return usleep(2000);
}
END
    cc -O2 -g -pthread late.c -o late
    CAUSES=./late hunt_bug late
    finding '.diagnosis == "exit-race" and
        any(.other_stacks[]; .title == "freed by thread 0" and .frames[0].function == "clear_up")'
    lacks stdout 'paused .* in libc'
}
