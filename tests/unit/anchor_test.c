/* Pauses are carried from one build of a small program to another. */
#include "harness/recipe/recipe.h"
#include "tests/unit/subject.h"

#define PRELUDE                                                                                    \
    "#include <pthread.h>\n#include <stdlib.h>\n#include <unistd.h>\n"                             \
    "int *volatile table; volatile int ready, other; pthread_mutex_t lock;\n"
#define FILL(body) "static void fill(volatile int *slot)\n{\n" body "}\n"
#define MAIN "int main(void)\n{\nfill(malloc(4));\nreturn other;\n}\n"
#define ALLOCATE "table = malloc(40);\n"
#define STORE "slot[1] = 7;\n"
#define PUBLISH "ready = 1;\n"
#define LOCKED(body) "pthread_mutex_lock(&lock);\n" body "pthread_mutex_unlock(&lock);\n"

static const char original[] = PRELUDE FILL(ALLOCATE STORE PUBLISH) MAIN;
static const char edited[] = PRELUDE "int unrelated(void)\n{\nreturn ready = 2;\n}\n" FILL(
    "other = 3;\nusleep(1);\n" LOCKED(ALLOCATE "slot[2] = 7;\n" STORE) PUBLISH) MAIN;

/* The nth site that writes, or calls, on a line with this text. */
static int site_on(struct program *program, const char *line, enum site_kind kind, int nth)
{
    struct instruction *instructions = decode(program, NULL);
    int site = NO_SITE;
    EACH (instruction, instructions) {
        struct frame *frames = NULL;
        symbols_frames(program_symbols(program, 0), instruction->offset, &frames);
        struct site here = {kind, 0, *instruction,
                            .call = kind == SITE_CALL ? CALL_MALLOC : CALL_NONE};
        if (kind == SITE_CALL)
            here.instruction =
                (struct instruction){.offset = instruction->offset + instruction->length};
        if (instruction->flags & (kind == SITE_CALL ? INSTRUCTION_CALLS : INSTRUCTION_WRITES) &&
            frames->source && !strncmp(frames->source, line, strlen(line) - 1) && --nth == 0)
            site = program_site(program, here);
        frames_free(frames);
    }
    arrfree(instructions);
    assert_int_not_equal(site, NO_SITE);
    return site;
}

/* A recipe with one pause, which has been through a file. */
static struct recipe recipe_at(struct program *program, int site)
{
    struct cell cell = {0};
    struct plan plan = {0};
    struct error error;
    arrput(cell.workload.command, string_copy("./old"));
    arrput(plan.pauses, ((struct pause){.site = site, .thread = {"1"}, .until = UNTIL_QUIET}));
    struct recipe recipe = recipe_make(&cell, &plan, program, NULL);
    assert_true(recipe_write(&recipe, "recipe.json", &error));
    recipe_release(&recipe);
    assert_true(recipe_read("recipe.json", &recipe, &error));
    cell_release(&cell);
    plan_release(&plan);
    return recipe;
}

/* The offset in `to` that a site of `from` is carried to; 0 if it is not found. */
static uint32_t carry(struct program *from, int site, struct program *to)
{
    struct recipe recipe = recipe_at(from, site);
    struct plan plan;
    bool found;
    int count = recipe_plan(&recipe, to, &plan, &found);
    assert_int_equal(count, found);
    assert_int_equal(plan.pauses[0].site != NO_SITE, found);
    uint32_t offset = found ? to->sites[plan.pauses[0].site].instruction.offset : 0;
    plan_release(&plan);
    recipe_release(&recipe);
    return offset;
}

static uint32_t offset_on(struct program *program, const char *line, enum site_kind kind, int nth)
{
    int site = site_on(program, line, kind, nth);
    return program->sites[site].instruction.offset;
}

/* Source text is read on first use, so this must come before the file is replaced. */
static struct program build_and_read(const char *compiler, const char *source, const char *output)
{
    struct program program = build(compiler, source, output);
    struct frame *frames = NULL;
    symbols_frames(program_symbols(&program, 0), function_offset(&program, "main"), &frames);
    frames_free(frames);
    return program;
}

/* A copy of a build after `strip`, so that offsets in the two agree. */
static struct program stripped(const char *options, const char *path, const char *copy)
{
    char command[256];
    struct program program = {0};
    snprintf(command, sizeof command, "strip %s %s -o %s", options, path, copy);
    shell(command);
    add_module(&program, copy);
    return program;
}

static void pauses_survive_edits_compilers_and_optimisation(void **state)
{
    (void)state;
    static const char *const compilers[] = {"gcc -g -O0", "gcc -g -O2", "clang -g -O0",
                                            "clang -g -O2"};
    static const struct {
        const char *line;
        enum site_kind kind;
    } places[] = {{ALLOCATE, SITE_INSTRUCTION},
                  {STORE, SITE_INSTRUCTION},
                  {PUBLISH, SITE_INSTRUCTION},
                  {ALLOCATE, SITE_CALL}};
    enum { COMPILERS = COUNT_OF(compilers), BUILDS = 2 * COMPILERS };
    struct program builds[BUILDS];
    for (int i = 0; i < BUILDS; i++) {
        char name[] = {'p', (char)('0' + i), 0};
        builds[i] =
            build_and_read(compilers[i % COMPILERS], i < COMPILERS ? original : edited, name);
    }
    for (struct program *from = builds; from < builds + BUILDS; from++)
        for (struct program *to = builds; to < builds + BUILDS; to++)
            for (size_t i = 0; i < COUNT_OF(places); i++)
                assert_int_equal(carry(from, site_on(from, places[i].line, places[i].kind, 1), to),
                                 offset_on(to, places[i].line, places[i].kind, 1));
    for (int i = 0; i < BUILDS; i++)
        program_release(&builds[i]);
}

static void pauses_survive_without_debug_information(void **state)
{
    (void)state;
    struct program old = build_and_read("gcc -g -O0", original, "old");
    struct program new = build_and_read("gcc -g -O2 -fno-inline", edited, "new");
    struct program bare_old = stripped("-g", "old", "bare-old"),
                   bare_new = stripped("-g", "new", "bare-new");
    for (enum site_kind kind = SITE_INSTRUCTION; kind <= SITE_CALL; kind++) {
        int site = site_on(&old, ALLOCATE, kind, 1);
        int bare_site = program_site(&bare_old, old.sites[site]);
        uint32_t expected = offset_on(&new, ALLOCATE, kind, 1);
        assert_int_equal(carry(&old, site, &bare_new), expected);
        assert_int_equal(carry(&bare_old, bare_site, &new), expected);
        assert_int_equal(carry(&bare_old, bare_site, &bare_new), expected);
    }
    program_release(&old);
    program_release(&new);
    program_release(&bare_old);
    program_release(&bare_new);
}

static void stripped_code_is_found_by_its_shape(void **state)
{
    (void)state;
    static const char moved[] =
        PRELUDE "int first(void) { return ready * 3; }\n" FILL(ALLOCATE STORE PUBLISH) MAIN;
    const char *sources[] = {original, moved, edited};
    struct program builds[3], bare[3];
    for (int i = 0; i < 3; i++) {
        char name[] = {'s', (char)('0' + i), 0}, copy[] = {'b', (char)('0' + i), 0};
        builds[i] = build_and_read("gcc -g -O0", sources[i], name);
        bare[i] = stripped("-s", name, copy);
    }
    int site = site_on(&builds[0], PUBLISH, SITE_INSTRUCTION, 1);
    site = program_site(&bare[0], builds[0].sites[site]);
    uint32_t expected = offset_on(&builds[1], PUBLISH, SITE_INSTRUCTION, 1);
    assert_int_not_equal(expected, bare[0].sites[site].instruction.offset);
    assert_int_equal(carry(&bare[0], site, &bare[1]), expected);
    assert_int_equal(carry(&bare[0], site, &bare[2]), 0);
    for (int i = 0; i < 3; i++) {
        program_release(&builds[i]);
        program_release(&bare[i]);
    }
}

static void a_pause_is_never_moved_to_another_place(void **state)
{
    (void)state;
    static const struct {
        const char *source;
        int nth; /* where the second PUBLISH of the first source goes; 0 for nowhere */
    } cases[] = {
        {PRELUDE FILL(PUBLISH STORE PUBLISH) MAIN, 2},
        {PRELUDE FILL(ALLOCATE PUBLISH "\n\n" STORE PUBLISH) MAIN, 2},
        {PRELUDE FILL(PUBLISH STORE PUBLISH ALLOCATE PUBLISH) MAIN, 2},
        {PRELUDE FILL(PUBLISH STORE) MAIN, 0},
        {PRELUDE FILL(PUBLISH STORE "other = 1;\n") MAIN, 0},
        {PRELUDE "void f(int *slot)\n{\n" PUBLISH STORE PUBLISH "}\n" FILL(STORE) MAIN, 0},
    };
    struct program old = build_and_read("gcc -g", cases[0].source, "old");
    int site = site_on(&old, PUBLISH, SITE_INSTRUCTION, 2);
    for (size_t i = 1; i < COUNT_OF(cases); i++) {
        struct program new = build_and_read("gcc -g", cases[i].source, "new");
        assert_int_equal(carry(&old, site, &new),
                         cases[i].nth ? offset_on(&new, PUBLISH, SITE_INSTRUCTION, cases[i].nth)
                                      : 0);
        program_release(&new);
    }
    struct recipe recipe = recipe_at(&old, site);
    struct frame frame = recipe_describe_pause(&recipe, 0);
    AUTO_FREE char *place = frame_describe(&frame);
    assert_string_equal(place, "fill (subject.c:9)");
    frame_release(&frame);
    recipe_release(&recipe);
    program_release(&old);
}

static void overloads_are_told_apart(void **state)
{
    (void)state;
#define OVERLOADS(body)                                                                            \
    "volatile int ready, other;\nvoid set(int)\n{\n" PUBLISH "}\nvoid set(char)\n{\n" body         \
    "}\nint main() {}\n"
    struct program old = build_and_read("g++ -g", OVERLOADS(PUBLISH), "old");
    struct program moved = build_and_read("g++ -g", OVERLOADS("other = 2;\n" PUBLISH), "moved");
    struct program fixed = build_and_read("g++ -g", OVERLOADS(""), "fixed");
    int site = site_on(&old, PUBLISH, SITE_INSTRUCTION, 2);
    assert_int_equal(carry(&old, site, &moved), offset_on(&moved, PUBLISH, SITE_INSTRUCTION, 2));
    assert_int_equal(carry(&old, site, &fixed), 0);
    program_release(&old);
    program_release(&moved);
    program_release(&fixed);
}

int main(void)
{
    if (!decoder_knows(EM_X86_64))
        return puts("this machine has no decoder"), 77;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_survive_edits_compilers_and_optimisation),
        cmocka_unit_test(pauses_survive_without_debug_information),
        cmocka_unit_test(stripped_code_is_found_by_its_shape),
        cmocka_unit_test(a_pause_is_never_moved_to_another_place),
        cmocka_unit_test(overloads_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
