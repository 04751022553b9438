/* Reading what test frameworks print. Each sample has the shape of that framework's real output. */
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/failure/transcript.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define RULE "-------------------------------------------------------------------------------\n"

static const struct sample {
    const char *output;
    struct {
        const char *name, *line;
    } failed[2];
} samples[] = {
    {"[ RUN      ] Q.Pops\nq.cc:7: Failure\nValue of: done\n  Actual: false\n[  FAILED  ] Q.Pops "
     "(0 ms)\n"
     "[ RUN      ] Q.Fine\nerror: only logged\n[       OK ] Q.Fine (0 ms)\n"
     "[ RUN      ] N/Q.Grows/1\nq.cc:9: Failure\nFailed\n\n[  FAILED  ] N/Q.Grows/1, where "
     "GetParam() = 2 (1 ms)\n"
     "[==========] 3 tests ran.\n[  FAILED  ] 2 tests, listed below:\n[  FAILED  ] Q.Pops\n"
     "[  FAILED  ] N/Q.Grows/1, where GetParam() = 2\n\n 2 FAILED TESTS\n",
     {{"Q.Pops", "q.cc:7: Failure Value of: done Actual: false"},
      {"N/Q.Grows/1", "q.cc:9: Failure Failed"}}},
    {RULE "queue keeps order\n  two threads\n" RULE
          "q.cpp:3\n.....\n\nq.cpp:3: FAILED:\n  REQUIRE( n == 2 )\n"
          "with expansion:\n  1 == 2\n\n" RULE "stack pops\n" RULE
          "q.cpp:5\n.....\n\nq.cpp:5: FAILED:\n"
          "  CHECK( done )\n\n===========\ntest cases: 3 | 1 passed | 2 failed\n",
     {{"queue keeps order", "q.cpp:3: FAILED: REQUIRE( n == 2 ) with expansion: 1 == 2"},
      {"stack pops", "q.cpp:5: FAILED: CHECK( done )"}}},
    {"1..4\nok 1 /q/fine\nnot ok 2 /q/later # TODO unfinished\nnot ok 3 /q/pops\n"
     "not ok /q/grows - ERROR:q.c:2:grows: assertion failed (n == 2): (1 == 2)\nBail out!\n",
     {{"/q/pops", "Bail out!"},
      {"/q/grows", "not ok /q/grows - ERROR:q.c:2:grows: assertion failed (n == 2): (1 == 2)"}}},
    {"FF  [100%]\n====== FAILURES ======\n____ TestQ.test_pops ____\n\n>     assert 1 == 2\nE     "
     "assert 1 == 2\n"
     "_ _ _ _ _ _\n\nq.py:3: in pop\n_ test_grows[a b] _\n\nE     KeyError: 'x'\n"
     "====== short test summary info ======\nFAILED test_q.py::TestQ::test_pops - assert 1 == 2\n"
     "FAILED test_q.py::test_grows[a b]\n2 failed in 0.02s\n",
     {{"test_q.py::TestQ::test_pops", "E     assert 1 == 2"},
      {"test_q.py::test_grows[a b]", "E     KeyError: 'x'"}}},
    {"running 3 tests\ntest q::fine ... ok\ntest q::pops ... FAILED\ntest q::grows ... "
     "FAILED\n\nfailures:\n\n"
     "---- q::pops stdout ----\n\nthread 'q::pops' (29961) panicked at q.rs:1:16:\nassertion `left "
     "== right` failed\n"
     "  left: 1\n\n---- q::grows stdout ----\n\nthread 'q::grows' panicked at q.rs:1:66:\ntoo "
     "small\n\n"
     "test result: FAILED. 1 passed; 2 failed\n",
     {{"q::pops",
       "thread 'q::pops' (29961) panicked at q.rs:1:16: assertion `left == right` failed"},
      {"q::grows", "thread 'q::grows' panicked at q.rs:1:66: too small"}}},
    {"--- FAIL: TestPops (0.00s)\n    --- FAIL: TestPops/empty (0.00s)\n        q_test.go:3: got "
     "1\n"
     "--- FAIL: TestGrows (0.00s)\n    q_test.go:4: too small\nFAIL\n",
     {{"TestPops/empty", "q_test.go:3: got 1"}, {"TestGrows", "q_test.go:4: too small"}}},
};

static void each_failed_test_has_its_name_and_its_own_line(void **state)
{
    (void)state;
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        struct transcript said = transcript_read(sample->output);
        assert_int_equal(arrlen(said.failed), COUNT_OF(sample->failed));
        assert_null(said.running);
        for (size_t i = 0; i < COUNT_OF(sample->failed); i++) {
            assert_string_equal(said.failed[i], sample->failed[i].name);
            AUTO_FREE char *own = transcript_of_test(sample->output, said.failed[i]);
            AUTO_FREE char *line = telling_line_find(own).text;
            assert_string_equal(line, sample->failed[i].line);
            assert_null(strstr(own, sample->failed[!i].name));
        }
        transcript_release(&said);
    }
}

static void a_test_that_never_ended_is_the_one_running(void **state)
{
    (void)state;
    struct transcript said = transcript_read("[ RUN      ] Q.Fine\r\n[       OK ] Q.Fine (0 "
                                             "ms)\r\n\033[0;32m[ RUN      ] \033[mQ.Hangs\r\n");
    assert_null(said.failed);
    assert_string_equal(said.running, "Q.Hangs");
    transcript_release(&said);
}

static uint64_t words_of(const char *output)
{
    struct telling_line line = telling_line_find(output);
    free(line.text);
    return line.words;
}

static void words_leave_out_what_differs_between_runs_and_builds(void **state)
{
    (void)state;
    static const char *const alike[][2] = {
        {"old: a.c:5: main: Assertion `n == 2' failed.",
         "new: b.c:70: f: Assertion `n == 2' failed."},
        {"ERROR:q.c:2:f: assertion failed (a == b): (one == two)",
         "ERROR:q.c:8:f: assertion failed (a == b): (x == y)"},
        {"error: 0x7fa3 of /tmp/qXbZ/a is 'x'", "error: 0x55 of /tmp/kkWe/a is 'yy'"},
        {"thread 'a' (12) panicked at q.rs:1:2:\nlost 3",
         "thread 'b' (99) panicked at q.rs:7:2:\nlost 41"},
    };
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        assert_int_equal(words_of(alike[i][0]), words_of(alike[i][1]));
        assert_int_not_equal(words_of(alike[i][0]), words_of(alike[(i + 1) % COUNT_OF(alike)][0]));
    }
    assert_int_not_equal(words_of("FAILED: task not ready"), words_of("FAILED: wrong sum"));
    assert_int_equal(words_of("all done, goodbye"), 0);
}

static void a_pass_must_be_the_last_word(void **state)
{
    (void)state;
    assert_true(transcript_ends_in_pass("ok 1 - connect_error\n"));
    assert_true(transcript_ends_in_pass("1..2\nok 1 /a\nok 2 /b\n# End of error tests\n"));
    assert_true(transcript_ends_in_pass("[ RUN      ] A.B\n[       OK ] A.B (0 ms)\n"
                                        "[  PASSED  ] 1 test.\n"));
    assert_false(transcript_ends_in_pass(NULL));
    assert_false(transcript_ends_in_pass("1..2\nok 1 /a\n"));
    assert_false(transcript_ends_in_pass("not ok 1 /a\nok 2 /b\n"));
    assert_false(transcript_ends_in_pass("ok 1 /a\nt: t.c:3: f: Assertion `x' failed.\n"));
    assert_false(transcript_ends_in_pass("[       OK ] A.B (0 ms)\n[ RUN      ] A.C\n"));
}

static void a_skip_has_the_reason_that_the_test_gave(void **state)
{
    (void)state;
    static const char *const skips[][2] = {
        {"TAP version 13\nok 1 a # SKIP no bus\n1..1\n", "no bus"},
        {"1..0 # Skipped: no bus\n# the end\n", "no bus"},
        {"looking\nno GPU\n", "no GPU"},
        {"ok 1 a # SKIP\n1..1\n", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(skips); i++) {
        AUTO_FREE char *reason = transcript_skip_reason(skips[i][0]);
        assert_true(string_equal(reason, skips[i][1]));
    }
}

static void any_mix_of_pieces_is_read_safely(void **state)
{
    (void)state;
    struct random random = {1};
    long named = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_FREE char *output = string_copy("");
        for (int piece = 0; piece < 6; piece++) {
            const char *from = samples[random_below(&random, COUNT_OF(samples))].output;
            from += random_below(&random, strlen(from));
            string_append(&output, "%.*s%c", (int)random_below(&random, 120), from,
                          (char)random_below(&random, 256));
        }
        struct transcript said = transcript_read(output);
        EACH (name, said.failed) {
            AUTO_FREE char *own = transcript_of_test(output, *name);
            AUTO_FREE char *line = telling_line_find(own).text;
            assert_true(**name && !strchr(*name, '\n') && line);
            named++;
        }
        transcript_release(&said);
    }
    assert_true(named > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failed_test_has_its_name_and_its_own_line),
        cmocka_unit_test(a_test_that_never_ended_is_the_one_running),
        cmocka_unit_test(words_leave_out_what_differs_between_runs_and_builds),
        cmocka_unit_test(a_pass_must_be_the_last_word),
        cmocka_unit_test(a_skip_has_the_reason_that_the_test_gave),
        cmocka_unit_test(any_mix_of_pieces_is_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
