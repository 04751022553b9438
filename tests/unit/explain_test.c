#include "harness/common/memory.h"
#include "harness/explain/explain.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct finding symptom_of(struct outcome outcome, uint64_t *signature)
{
    struct program program = {0};
    struct finding finding = {0};
    explain_identify(&program, &outcome);
    explain_symptom(&program, &outcome, &finding);
    *signature = outcome.failures->place;
    arrfree(outcome.failures);
    program_release(&program);
    return finding;
}

static void the_summary_of_an_exit_quotes_the_telling_line(void **state)
{
    (void)state;
    static char *const cases[][2] = {
        {NULL, "status 1"},
        {"one\ntwo\n-----\n\n", "status 1: two"},
        {"a.cc:3: Failure\n  Expected 2, got 1\n\n1 FAILED TEST\n",
         "status 1: a.cc:3: Failure Expected 2, got 1"},
        {"    assert x\n\033[31mKeyError: 7\033[0m\nFAILED\n", "status 1: KeyError: 7"},
        {"assertion `a` failed\n 3: core::assert_failed\n", "status 1: assertion `a` failed"},
    };
    uint64_t signatures[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct finding finding =
            symptom_of((struct outcome){.kind = FAILURE_EXIT, .code = 1, .output = cases[i][0]},
                       &signatures[i]);
        assert_string_equal(finding.summary, cases[i][1]);
        assert_int_equal(signatures[i], signatures[0]);
        finding_release(&finding);
    }
}

static const struct {
    char *report, *summary;
    int other_stacks, group;
} reports[] = {
    {"==71==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020 at pc 0x55\n"
     "READ of size 4 at 0x6020 thread T1\n"
     "    #0 0x7f01 in __interceptor_strlen ../../libsanitizer/common.inc:389\n"
     "    #1 0x5501 in Cache::get(int, char const*) const /src/cache.cc:31:7\n"
     "    #2 0x7f02  (/lib/libc.so.6+0x891f4) (BuildId: 6196)\n\n"
     "freed by thread T2 here:\n"
     "    #0 0x5502 in evict /src/cache.cc:44\n\n"
     "SUMMARY: AddressSanitizer: heap-use-after-free\n",
     "AddressSanitizer: heap-use-after-free in Cache::get (cache.cc:31)", 1, 1},
    {"WARNING: ThreadSanitizer: data race (pid=9)\n"
     "  Write of size 4 at 0x55 by thread T2:\n    #0 fill a.c:5 (a.out+0x12)\n\n"
     "  Previous read of size 4 at 0x55 by thread T1:\n    #0 look a.c:9 (a.out+0x34)\n",
     "ThreadSanitizer: data race in fill (a.c:5)", 1, 2},
    {"WARNING: ThreadSanitizer: data race (pid=10)\n"
     "  Read of size 4 at 0x56 by thread T1:\n    #0 look <null> (a.out+0x44)\n\n"
     "  Previous write of size 4 at 0x56 by thread T2:\n    #0 fill <null> (a.out+0x22)\n",
     "ThreadSanitizer: data race in look (a.out+0x44)", 1, 2},
    {"src/a.c:7:12: runtime error: index 9 out of bounds\n",
     "UndefinedBehaviorSanitizer: index 9 out of bounds in a.c:7", 0, 3},
    {"src/a.c:8:12: runtime error: index -12 out of bounds\n",
     "UndefinedBehaviorSanitizer: index -12 out of bounds in a.c:8", 0, 3},
};

static void sanitizer_reports_give_stacks_and_groups(void **state)
{
    (void)state;
    uint64_t signatures[COUNT_OF(reports)];
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        struct finding finding = symptom_of(
            (struct outcome){.kind = FAILURE_SANITIZER, .sanitizer_report = reports[i].report},
            &signatures[i]);
        assert_string_equal(finding.summary, reports[i].summary);
        assert_int_equal(arrlen(finding.other_stacks), reports[i].other_stacks);
        for (size_t j = 0; j < i; j++)
            assert_int_equal(signatures[i] == signatures[j], reports[i].group == reports[j].group);
        finding_release(&finding);
    }
}

enum { THREADS = 5, SITES = 24, PAUSES = 4, BLOB_WORDS = 400, BIAS = 1 << 20, EXTENT = 1 << 18 };

/* Site 0 writes and site 1 reads, both in main. A traced plan pauses after site 0, others before.
 */
static struct finding cause_of(const struct event *events, size_t count, bool traced,
                               struct circumstances circumstances)
{
    struct program program = {0};
    struct outcome outcome = {
        .kind = FAILURE_CRASH, .code = SIGSEGV, .trial.orders = traced * ORDER_TRACE};
    uint64_t *mains = NULL;
    program_module(&program, 1, "/proc/self/exe", true);
    symbols_find_functions(program_symbols(&program, 0), "main", &mains);
    for (uint32_t i = 0; i < 2; i++)
        program_site(&program, (struct site){.instruction = {.offset = mains[0] + i,
                                                             .flags = i ? INSTRUCTION_READS
                                                                        : INSTRUCTION_WRITES,
                                                             .size = 8,
                                                             .base = REGISTER_NONE}});
    arrput(outcome.trial.plan.pauses,
           ((struct pause){.after = traced, .visit = 1, .until = UNTIL_QUIET, .limit_us = 1}));
    arrput(outcome.log.mappings, ((struct mapping){0, 0, BIAS, EXTENT, .event = 0}));
    for (const char *name = "012"; *name; name++)
        arrput(outcome.log.threads, ((struct log_thread){.name.text = {*name}}));
    for (size_t i = 0; i < count; i++)
        arrput(outcome.log.events, events[i]);
    struct finding finding = {0};
    explain_identify(&program, &outcome);
    uint64_t *keys = explain_cause(&program, &outcome, &circumstances, &finding);
    arrfree(keys);
    arrfree(mains);
    outcome_release(&outcome);
    program_release(&program);
    return finding;
}

/* Thread 1 writes a variable and is paused; thread 2 reads one, and crashes. */
static struct finding race_of(uint64_t written, uint64_t read, struct circumstances circumstances)
{
    const struct event events[] = {
        {.kind = EVENT_ACCESS, .thread = 1, .access = {BIAS + written, .site = 0}},
        {.kind = EVENT_PAUSE, .thread = 1},
        {.kind = EVENT_ACCESS, .thread = 2, .access = {BIAS + read, .site = 1}},
        {.kind = EVENT_CRASH, .thread = 2, .crash.signal = SIGSEGV},
    };
    return cause_of(events, COUNT_OF(events), true, circumstances);
}

static void without_a_trace_only_a_free_during_the_pause_counts(void **state)
{
    (void)state;
    const struct event pause = {.kind = EVENT_PAUSE, .thread = 1, .pause.address = 72},
                       freeing = {.kind = EVENT_CALL,
                                  .thread = 2,
                                  .call = {.object = 64, .size = 16, .kind = CALL_FREE}},
                       resume = {.kind = EVENT_RESUME, .thread = 1},
                       crash = {.kind = EVENT_CRASH, .thread = 1, .crash.signal = SIGABRT};
    const struct event orders[][4] = {{pause, freeing, resume, crash},
                                      {freeing, pause, resume, crash}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        struct finding finding = cause_of(orders[i], 4, false, (struct circumstances){0});
        assert_string_equal(finding.diagnosis, i ? "race" : "use-after-free");
        finding_release(&finding);
    }
}

static void an_unproven_pause_is_told_only_with_a_clash_at_the_failure(void **state)
{
    (void)state;
    struct circumstances unproven = {.pauses_unproven = true};
    struct finding clash = race_of(8, 8, unproven), none = race_of(8, 16, unproven);
    assert_string_equal(clash.diagnosis, "race");
    assert_non_null(strstr(clash.cause[1], "meanwhile thread 2 read it"));
    assert_non_null(strstr(arrlast(clash.cause), "not shown to bring it back"));
    assert_null(none.diagnosis);
    assert_non_null(strstr(none.cause[0], "not isolated"));
    finding_release(&clash);
    finding_release(&none);
}

static void races_on_two_variables_that_main_writes_are_two_bugs(void **state)
{
    (void)state;
    struct circumstances proven = {0};
    struct finding findings[] = {race_of(8, 8, proven), race_of(8, 8, proven),
                                 race_of(16, 16, proven)};
    assert_string_equal(findings[0].id, findings[1].id);
    assert_string_not_equal(findings[0].id, findings[2].id);
    for (size_t i = 0; i < COUNT_OF(findings); i++)
        finding_release(&findings[i]);
}

/* Mostly values that collide, or that lie in a module, since only those get far. */
static uint64_t garbage(struct random *random)
{
    switch (random_below(random, 8)) {
    case 0:
        return random_next(random);
    case 1:
        return -random_below(random, 3);
    case 2:
        return FREED_BYTE * UINT64_C(0x0101010101010101);
    case 3:
    case 4:
        return BIAS + random_below(random, 3 * 16) * (EXTENT / 16);
    default:
        return random_below(random, 12);
    }
}

static struct program garbage_program(struct random *random)
{
    struct program program = {0};
    program_module(&program, 1, "/proc/self/exe", true);
    program_module(&program, 2, "/nowhere/libjostle-runtime.so", false);
    program_module(&program, 3, "/nowhere/plugin.so", false);
    while (arrlen(program.sites) < SITES) {
        struct site site = {.kind = random_below(random, 2) * random_below(random, SITE_NOWHERE),
                            .call = random_below(random, CALL_KINDS)};
        site.module = site.kind <= SITE_CALL ? 2 * (int)random_below(random, 2) : NO_MODULE;
        site.instruction = (struct instruction){.offset = random_below(random, EXTENT),
                                                .flags = random_below(random, 64),
                                                .size = random_below(random, 9),
                                                .base = REGISTER_NEXT_PC + random_below(random, 2)};
        program_site(&program, site);
    }
    return program;
}

static struct event garbage_event(struct random *random)
{
    struct event event = {.kind = random_chance(random, 0.4)
                                      ? EVENT_ACCESS + random_below(random, 2)
                                      : 1 + random_below(random, EVENT_STUCK + 1),
                          .thread = random_below(random, THREADS),
                          .blob = random_below(random, BLOB_WORDS + 8)};
    for (char *at = (char *)&event.access; at < (char *)(&event + 1); at += sizeof(uint64_t)) {
        uint64_t word = random_chance(random, 0.3)
                            ? garbage(random) << 32 | (uint32_t)garbage(random)
                            : garbage(random);
        memcpy(at, &word, sizeof word);
    }
    if (event.kind == EVENT_CRASH) {
        event.crash.pc = random_chance(random, 0.3) ? event.crash.address : event.crash.pc;
        event.crash.is_fault = random_chance(random, 0.5);
    }
    if (event.kind == EVENT_CALL && random_chance(random, 0.9))
        event.call.kind = random_below(random, CALL_KINDS);
    return event;
}

static struct log garbage_log(struct random *random, long events)
{
    struct log log = {.top_pid = 1};
    for (int i = 0; i < THREADS; i++)
        arrput(log.threads, ((struct log_thread){.pid = random_chance(random, 0.9),
                                                 .tid = (int)garbage(random),
                                                 .parent = (int)random_below(random, i + 1),
                                                 .forked = random_chance(random, 0.2),
                                                 .routine = garbage(random),
                                                 .handle = garbage(random)}));
    for (int i = 0; i < BLOB_WORDS; i++)
        arrput(log.blobs, garbage(random));
    for (int i = 0; i < 3; i++)
        arrput(log.mappings,
               ((struct mapping){0, i, BIAS + (uint64_t)i * EXTENT, EXTENT, .event = 0}));
    for (long i = 0; i < events; i++) {
        struct event event = garbage_event(random);
        /* Nothing after a crash is read, so a long log must not have an early one. */
        if (event.kind != EVENT_CRASH || i > events - 50)
            arrput(log.events, event);
    }
    return log;
}

static struct outcome garbage_outcome(struct random *random, long events)
{
    struct outcome outcome = {.kind = FAILURE_CRASH + random_below(random, FAILURE_LEAK),
                              .code = (int)garbage(random),
                              .log = garbage_log(random, events),
                              .trial.plan.poison = random_chance(random, 0.5)};
    for (uint64_t left = 1 + random_below(random, PAUSES); left; left--)
        arrput(outcome.trial.plan.pauses,
               ((struct pause){.site = (int)random_below(random, SITES + 1) - 1,
                               .who = random_below(random, WHO_KINDS),
                               .after = random_chance(random, 0.5),
                               .visit = random_below(random, 3),
                               .until = (int)random_below(random, PAUSES + 1) - 1,
                               .limit_us = random_below(random, 4)}));
    char *text = string_copy(reports[random_below(random, COUNT_OF(reports))].report);
    static const char marks[] = "\n #0(:+\xff";
    for (int i = 0; i < 12; i++)
        text[random_below(random, strlen(text))] = marks[random_below(random, sizeof marks - 1)];
    outcome.output = text;
    outcome.sanitizer_report = outcome.kind == FAILURE_SANITIZER ? string_copy(text) : NULL;
    return outcome;
}

static void a_scribbled_log_is_explained_without_harm(void **state)
{
    (void)state;
    struct random random = {5};
    struct program program = garbage_program(&random);
    int diagnosed = 0;
    for (int round = 0; round < 3000; round++) {
        long events = round < 2 ? ARENA_EVENTS : (long)random_below(&random, 120);
        struct outcome outcome = garbage_outcome(&random, events);
        struct circumstances circumstances = {round & 1, round & 2, round & 4, round & 8,
                                              round & 16 ? "a.test" : NULL};
        struct finding finding = {0};
        explain_identify(&program, &outcome);
        uint64_t key = identity_key(outcome.failures);
        explain_symptom(&program, &outcome, &finding);
        uint64_t *keys = explain_cause(&program, &outcome, &circumstances, &finding);
        struct reported_pause pause = explain_pause(&program, &outcome.trial.plan, 0);
        explain_identify(&program, &outcome);
        assert_int_equal(key, identity_key(outcome.failures));
        assert_true(finding.summary && finding.id && pause.thread);
        assert_true(finding.diagnosis || !keys);
        assert_in_range(arrlen(finding.cause), 0, 24);
        diagnosed += finding.diagnosis != NULL;
        arrfree(keys);
        reported_pause_release(&pause);
        finding_release(&finding);
        outcome_release(&outcome);
    }
    assert_in_range(diagnosed, 600, 3000); /* or the garbage tests little */
    program_release(&program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_of_an_exit_quotes_the_telling_line),
        cmocka_unit_test(sanitizer_reports_give_stacks_and_groups),
        cmocka_unit_test(without_a_trace_only_a_free_during_the_pause_counts),
        cmocka_unit_test(an_unproven_pause_is_told_only_with_a_clash_at_the_failure),
        cmocka_unit_test(races_on_two_variables_that_main_writes_are_two_bugs),
        cmocka_unit_test(a_scribbled_log_is_explained_without_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
