/* What a data-race warning rests on: collisions in a log, assignments in source, uses of a load. */
#include "harness/evidence/collisions.h"
#include "harness/program/values.h"
#include "tests/unit/subject.h"

enum { READ, WRITE }; /* sites of four bytes, and the pauses at them */

// clang-format off
#define HELD(who, site, at) {.kind = EVENT_PAUSE, .thread = (who), .pause = {.address = (at), .index = (site)}}
#define LET_GO(who) {.kind = EVENT_RESUME, .thread = (who)}
// clang-format on
#define COLLISIONS(...)                                                                            \
    count_collisions((struct event[]){__VA_ARGS__}, COUNT_OF(((struct event[]){__VA_ARGS__})))

/* Threads 0 to 2 are in one process, and 3 is in another. */
static long count_collisions(const struct event *events, size_t count)
{
    struct site sites[] = {
        [READ] = {.kind = SITE_INSTRUCTION, .instruction = {.flags = INSTRUCTION_READS, .size = 4}},
        [WRITE] = {.kind = SITE_INSTRUCTION,
                   .instruction = {.flags = INSTRUCTION_WRITES, .size = 4}}};
    struct program program = {.sites = sites};
    struct log_thread threads[4] = {[3] = {.pid = 1}};
    struct log log = {.threads = threads};
    struct plan plan = {0};
    arrput(plan.pauses, (struct pause){.site = READ});
    arrput(plan.pauses, (struct pause){.site = WRITE});
    memcpy(arraddnptr(log.events, count), events, count * sizeof *events);
    struct collision *found = collisions_find(&log, &plan, &program);
    long result = arrlen(found);
    arrfree(found);
    arrfree(log.events);
    plan_release(&plan);
    return result;
}

static void a_collision_needs_a_write_to_the_same_bytes_at_the_same_time(void **state)
{
    (void)state;
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), HELD(1, READ, 64)), 1);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 67), HELD(1, WRITE, 64)), 1);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), HELD(1, READ, 64), HELD(2, READ, 64)), 1);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), HELD(1, READ, 64), HELD(2, WRITE, 64)), 2);
    assert_int_equal(COLLISIONS(HELD(0, READ, 64), HELD(1, READ, 64)), 0);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), HELD(1, WRITE, 68)), 0);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), LET_GO(0), HELD(1, READ, 64)), 0);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), HELD(0, READ, 64)), 0);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 64), HELD(3, WRITE, 64)), 0);
    assert_int_equal(COLLISIONS(HELD(0, WRITE, 0), HELD(1, WRITE, 0)), 0);
}

/* An @ stands before the place that the line table would give. */
static bool read_marked(const char *marked, struct assignment *assignment)
{
    AUTO_FREE char *text = string_copy(marked);
    char **lines = NULL;
    int line = 0, column = 0;
    for (char *rest = text; rest;) {
        arrput(lines, strsep(&rest, "\n"));
        char *mark = strchr(arrlast(lines), '@');
        if (mark) {
            memmove(mark, mark + 1, strlen(mark));
            line = (int)arrlen(lines);
            column = (int)(mark - arrlast(lines)) + 1;
        }
    }
    bool found = assignment_read(lines, line, column, assignment);
    arrfree(lines);
    return found;
}

static void the_target_of_an_assignment_is_read(void **state)
{
    static const struct {
        const char *source, *target;
        bool updates;
    } cases[] = {
        {"count @= 1;", "count", false},
        {"if (a) job->sizes[i + 1] @+= 2;", "job->sizes[i+1]", true},
        {"x = @++table.used;", "table.used", true},
        {"(*next)@--;", "(*next)", true},
        {"*next@++ = 0;", "next", true},
        {"*next++ @= 0;", "*next++", false},
        {"((struct job *)data)->size @= 0;", "((struct job*)data)->size", false},
        {"/* a = b */ pool // c\n  .used @= 0;", "pool.used", false},
        {"total = @sum(a);", "total", false},
        {"#pragma omp atomic\na++;\nb @= 1;", "b", false},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct assignment assignment;
        assert_true(read_marked(cases[i].source, &assignment));
        assert_string_equal(assignment.text, cases[i].target);
        assert_int_equal(assignment.updates, cases[i].updates);
        assignment_release(&assignment);
    }
}

static void what_may_hide_an_atomic_is_no_assignment(void **state)
{
    static const char *const sources[] = {"@STORE(flag, 1);",
                                          "@atomic_store(&flag, 1);",
                                          "ACCESS_ONCE(flag) @= 1;",
                                          "*(volatile int *)&flag @= 1;",
                                          "slot().value @= 1;",
                                          "#pragma omp atomic write\nflag @= 1;",
                                          "if (flag @== 1)",
                                          "puts(\"a @= 1\");",
                                          "// a @= 1",
                                          "]) @= 1;",
                                          "@= 1",
                                          "@++",
                                          "a[ @= 1",
                                          "no place"};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct assignment assignment;
        if (read_marked(sources[i], &assignment))
            fail_msg("%s", sources[i]);
        assignment_release(&assignment);
    }
}

static void a_line_names_a_target_by_its_last_whole_word(void **state)
{
    struct assignment assignment;
    (void)state;
    assert_true(read_marked("job->sizes[i] @= 0;", &assignment));
    assert_true(assignment_is_named_in(&assignment, "return other.sizes[0];"));
    assert_false(assignment_is_named_in(&assignment, "return job->all_sizes[i];"));
    assignment_release(&assignment);
}

static void a_load_counts_only_if_its_value_is_sure_to_be_used(void **state)
{
    /* Each follows `mov (%rdi),%ebx`. */
    static const struct {
        const char *code;
        bool used;
    } cases[] = {
        {"mov %ebx,(%rsi)", true},
        {"mov (%rsi,%rbx),%ecx; jne 1f; 1:", true},
        {"test %ebx,%ebx; jne 1f; 1:", true},
        {"and $4,%ebx; jne 1f; 1:", true},
        {"lea 1(%rbx),%eax; jmp 1f; ud2; 1:", true},
        {"mov %ebx,%edi; call main; test %eax,%eax; jne 1f; 1:", true},
        {"call main; test %eax,%eax; jne 1f; 1:", false},
        {"test %esi,%esi; jne 1f; mov %ebx,(%rsi); 1:", false},
        {"mov %ebx,8(%rsp); test %esi,%esi; jne 1f; 1:", false},
        {"test %esi,%esi; cmove %ebx,%eax", false},
        {"test %esi,%esi; cmove %eax,%ebx", false},
        {"cmp $3,%ebx; setg %al; or %sil,%al", false},
        {"test %ebx,%esi; jne 1f; 1:", false},
        {"mov $0,%ebx", false},
    };
    AUTO_FREE char *source = string_copy("int main(void) {}\n");
    (void)state;
#ifndef __x86_64__
    skip();
#endif
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        string_append(&source,
                      "asm(\".type f%zu,@function; f%zu: mov (%%rdi),%%ebx; %s; ret; "
                      ".size f%zu,.-f%zu\");\n",
                      i, i, cases[i].code, i, i);
    struct program program = build("cc", source, "loads");
    const struct elf_file *file = symbols_file(program_symbols(&program, 0));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = string_format("f%zu", i);
        struct span code = elf_file_read(file, function_offset(&program, name), 64);
        struct operation *operations = operations_decode(code);
        if (values_is_used(operations, operations) != cases[i].used)
            fail_msg("%s", cases[i].code);
        arrfree(operations);
        free(code.bytes);
    }
    program_release(&program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_collision_needs_a_write_to_the_same_bytes_at_the_same_time),
        cmocka_unit_test(the_target_of_an_assignment_is_read),
        cmocka_unit_test(what_may_hide_an_atomic_is_no_assignment),
        cmocka_unit_test(a_line_names_a_target_by_its_last_whole_word),
        cmocka_unit_test(a_load_counts_only_if_its_value_is_sure_to_be_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
