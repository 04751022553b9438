/* Logs as the runtime writes them, read with no process. */
#include "harness/trace/library.h"

#include "tests/unit/recording.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const struct touch *touch_of(struct recording *recording, long event)
{
    if (!recording->trace.clocks)
        recording->trace = trace_read(&recording->program, &recording->log);
    EACH (each, recording->trace.touches)
        if (each->event == &recording->log.events[event])
            return each;
    abort();
}

static bool orders(struct recording *recording, long earlier, long later)
{
    const struct touch *first = touch_of(recording, earlier);
    return trace_orders(&recording->trace, first, touch_of(recording, later));
}

static void a_lock_is_known_with_its_stretch_but_fixes_no_order(void **state)
{
    (void)state;
    struct recording run;
    begin(&run);
    int other = start(&run, 0, 1);
    long taking = call(&run, 0, CALL_LOCK, LOCK), inside = touch(&run, 0, STORE, DATA);
    long release = call(&run, 0, CALL_UNLOCK, LOCK), outside = touch(&run, 0, LOAD, DATA);
    long spin = touch(&run, other, EXCHANGE, LOCK + 8), spun = touch(&run, other, LOAD, DATA);
    touch(&run, other, STORE, LOCK + 8);
    assert_int_equal(touch_of(&run, inside)->lock_count, 1);
    assert_ptr_equal(&run.trace.touches[touch_of(&run, inside)->locks[0]], touch_of(&run, taking));
    assert_int_equal(touch_of(&run, taking)->end.site, touch_of(&run, release)->begin.site);
    assert_int_equal(touch_of(&run, outside)->lock_count, 0);
    assert_true(touch_of(&run, spin)->inline_lock);
    assert_int_equal(touch_of(&run, spun)->lock_count, 1);
    assert_false(orders(&run, inside, spun));
    end(&run);
}

static void a_barrier_orders_its_rounds_and_reaping_a_process(void **state)
{
    (void)state;
    struct recording run;
    begin(&run);
    int other = start(&run, 0, 1), child = start(&run, 0, 2);
    long before = touch(&run, other, STORE, DATA), in_child = touch(&run, child, STORE, DATA);
    call(&run, other, CALL_BARRIER, LOCK);
    call(&run, 0, CALL_BARRIER, LOCK);
    long between = touch(&run, other, STORE, DATA);
    call(&run, other, CALL_BARRIER, LOCK);
    long slow = touch(&run, 0, LOAD, DATA);
    record(&run, 0, EVENT_REAPED, (struct event){.reaped.pid = 2});
    long reaped = touch(&run, 0, LOAD, DATA);
    assert_true(orders(&run, before, slow));
    assert_false(orders(&run, between, slow));
    assert_false(orders(&run, in_child, slow));
    assert_true(orders(&run, in_child, reaped));
    end(&run);
}

static void a_thread_is_alone_once_it_has_joined_or_reaped_all_others(void **state)
{
    (void)state;
    struct recording run;
    begin(&run);
    int other = start(&run, 0, 1), child = start(&run, 0, 2);
    start(&run, child, 2);
    call(&run, 0, CALL_JOIN, other);
    record(&run, 0, EVENT_REAPED, (struct event){.reaped.pid = 3});
    assert_null(log_last_join(&run.log));
    long reaping = record(&run, 0, EVENT_REAPED, (struct event){.reaped.pid = 2});
    touch(&run, 0, LOAD, DATA);
    assert_ptr_equal(log_last_join(&run.log), &run.log.events[reaping]);
    int late = start(&run, 0, 1);
    assert_null(log_last_join(&run.log));
    long joining = call(&run, 0, CALL_JOIN, late);
    assert_ptr_equal(log_last_join(&run.log), &run.log.events[joining]);
    end(&run);
}

static void hand_overs_and_totals_tell_of_visits_that_were_not_logged(void **state)
{
    (void)state;
    struct recording run;
    begin(&run);
    int other = start(&run, 0, 1);
    long taking = touch(&run, 0, LOAD, DATA);
    struct event handing = {.hand_over = {DATA, STORE, 40000, 1, (uint16_t)other, .wrote = true}};
    long recalled = record(&run, 0, EVENT_HAND_OVER, handing);
    record(&run, 0, EVENT_TOTAL, (struct event){.total = {.site = LOAD, .visits = 1000000}});
    const struct touch *giver = touch_of(&run, recalled);
    assert_int_equal(giver->sighting, SEEN_RECALLED);
    assert_int_equal(giver->thread, other);
    assert_int_equal(giver->begin.visit, 40000);
    assert_int_equal(giver->effect, TOUCH_WRITE);
    assert_ptr_equal(&run.trace.touches[giver->taker], touch_of(&run, taking));
    assert_false(orders(&run, recalled, taking));
    assert_int_equal(touch_of(&run, taking)->later_visits, 999999);
    end(&run);
}

static void a_mapping_is_one_object_wherever_each_program_has_it(void **state)
{
    (void)state;
    struct recording run;
    begin(&run);
    int other = start(&run, 0, 2);
    run.log.threads[other].image = other;
    record(&run, 0, EVENT_SHARING, (struct event){.sharing = {0x10000, 4096, 1 << 30}});
    record(&run, other, EVENT_SHARING, (struct event){.sharing = {0x70000, 4096, 1 << 30}});
    long here = touch(&run, 0, STORE, 0x10008), there = touch(&run, other, LOAD, 0x70008);
    long own = touch(&run, other, LOAD, 0x10008);
    assert_true(touches_overlap(touch_of(&run, here), touch_of(&run, there)));
    assert_false(touches_overlap(touch_of(&run, here), touch_of(&run, own)));
    end(&run);
}

/* The reference keeps, for each thread, the set of touches that come before whatever it does. */
static void order_agrees_with_sets_on_random_starts_and_joins(void **state)
{
    (void)state;
    enum { TOUCHES = 40 };
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct random random = {seed};
        struct recording run;
        begin(&run);
        uint64_t heard[MOST_THREADS] = {0}, before[TOUCHES];
        bool joined[MOST_THREADS] = {0};
        long events[TOUCHES];
        for (int count = 0; count < TOUCHES;) {
            int threads = (int)arrlen(run.log.threads);
            int thread = (int)random_below(&random, threads);
            int other = (int)random_below(&random, threads);
            if (joined[thread])
                continue;
            if (threads < MOST_THREADS && random_chance(&random, 0.15)) {
                heard[start(&run, thread, 1)] = heard[thread];
            } else if (other && other != thread && !joined[other] && random_chance(&random, 0.1)) {
                call(&run, thread, CALL_JOIN, other);
                joined[other] = true;
                heard[thread] |= heard[other];
            } else {
                events[count] = touch(&run, thread, STORE, DATA);
                before[count] = heard[thread];
                heard[thread] |= UINT64_C(1) << count++;
            }
        }
        for (int later = 0; later < TOUCHES; later++)
            for (int earlier = 0; earlier < later; earlier++)
                assert_int_equal(orders(&run, events[earlier], events[later]),
                                 before[later] >> earlier & 1);
        end(&run);
    }
}

static void the_library_table_knows_checked_and_bounded_forms(void **state)
{
    (void)state;
    struct call_ranges copy = library_ranges(library_find("__memcpy_chk"));
    assert_true(copy.first == RANGE_WRITTEN && copy.second == RANGE_READ && copy.limit == 3);
    assert_int_equal(library_ranges(library_find("strncmp")).length, LENGTH_OF_SHORTER_STRING);
    assert_ptr_equal(library_find("__isoc23_strtol"), library_find("strtol"));
    assert_ptr_equal(library_find("__strlcpy_chk"), library_find("strncpy"));
    assert_int_equal(library_ranges(library_find("snprintf")).limit, 2);
    assert_string_equal(library_find("gmtime")->state, library_find("localtime")->state);
    assert_int_equal(library_find("gmtime_r")->first, TOUCH_GUESS);
    assert_int_equal(library_ranges(library_find(NULL)).first, RANGE_UNUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lock_is_known_with_its_stretch_but_fixes_no_order),
        cmocka_unit_test(a_barrier_orders_its_rounds_and_reaping_a_process),
        cmocka_unit_test(a_thread_is_alone_once_it_has_joined_or_reaped_all_others),
        cmocka_unit_test(hand_overs_and_totals_tell_of_visits_that_were_not_logged),
        cmocka_unit_test(a_mapping_is_one_object_wherever_each_program_has_it),
        cmocka_unit_test(order_agrees_with_sets_on_random_starts_and_joins),
        cmocka_unit_test(the_library_table_knows_checked_and_bounded_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
