/* Plans, and recipes as files. anchor_test.c covers carrying them to other builds. */
#include "harness/common/text.h"
#include "harness/recipe/recipe.h"
#include "tests/unit/subject.h"

#include <unistd.h>

/* A pause has its index for a visit, which tells it apart after others are removed. */
static struct plan random_plan(struct random *random, struct program *program)
{
    static const struct thread_name names[] = {{"0"}, {"2.1"}, {"f1.3"}, {""}};
    struct plan plan = {.shuffle = random_below(random, SHUFFLE_KINDS),
                        .seed = random_next(random),
                        .poison = random_chance(random, 0.5),
                        .variables = (int)random_below(random, 100)};
    int count = (int)random_below(random, 9);
    for (int i = 0; i < count; i++) {
        struct site site = {.kind = SITE_THREAD_START + random_below(random, 3),
                            .module = NO_MODULE};
        struct pause step = {.site = program_site(program, site), .visit = i};
        step.who = random_below(random, WHO_KINDS);
        step.after = random_chance(random, 0.5);
        step.halfway = !step.after && random_chance(random, 0.3);
        step.patient = random_chance(random, 0.5);
        if (step.who != WHO_FIRST)
            step.thread = names[random_below(random, COUNT_OF(names))];
        step.until = (int)random_below(random, count + 1) - 1;
        step.limit_us = (uint32_t)random_next(random) >> random_below(random, 32) & ~1u;
        arrput(plan.pauses, step);
    }
    return plan;
}

static char *random_text(struct random *random, const char *start, const char *folder)
{
    const char *pieces[] = {"{root}", "{jostle}", "{x41}", "{",      "x", "}", "\"", "\\",
                            "\n",     "\033",     "\xff",  "\u00e9", "/", ":", " ",  folder};
    char *text = string_copy(start);
    for (uint64_t left = random_below(random, 6); left > 0; left--)
        string_append(&text, "%s", pieces[random_below(random, COUNT_OF(pieces))]);
    return text;
}

static char *save_recipe(const struct cell *cell, const struct plan *plan, struct program *program,
                         const char *path)
{
    struct error error;
    size_t length;
    struct recipe recipe = recipe_make(cell, plan, program, NULL);
    assert_true(recipe_write(&recipe, path, &error));
    recipe_release(&recipe);
    return file_read(path, 1 << 20, &length, &error);
}

static struct recipe load(const char *path)
{
    struct recipe recipe;
    struct error error;
    if (!recipe_read(path, &recipe, &error))
        fail_msg("%s", error.text);
    return recipe;
}

static void assert_same_plan(const struct plan *a, const struct plan *b)
{
    assert_true(a->shuffle == b->shuffle && a->seed == b->seed && a->poison == b->poison &&
                a->variables == b->variables);
    assert_int_equal(arrlen(a->pauses), arrlen(b->pauses));
    EACH (x, a->pauses) {
        const struct pause *y = &b->pauses[x - a->pauses];
        assert_true(x->site == y->site && x->who == y->who && x->after == y->after &&
                    x->halfway == y->halfway && x->patient == y->patient && x->visit == y->visit &&
                    x->until == y->until);
        assert_int_equal(x->limit_us, y->limit_us);
        assert_string_equal(x->thread.text, y->thread.text);
    }
}

static void any_recipe_comes_back_as_it_was(void **state)
{
    (void)state;
    AUTO_FREE char *here = realpath(".", NULL);
    struct random random = {7};
    struct program program = {0};
    for (int round = 0; round < 300; round++) {
        struct plan plan = random_plan(&random, &program), carried;
        struct cell cell = {.scenario = random_text(&random, "", here),
                            .threads = round,
                            .placement = random_below(&random, PLACEMENT_CROSS_NUMA + 1),
                            .timeout = round / 4.0,
                            .failure = string_copy("a{2}|\xff")};
        arrput(cell.workload.command, random_text(&random, "", here));
        arrput(cell.workload.env, random_text(&random, "NAME=", here));
        AUTO_FREE char *text = save_recipe(&cell, &plan, &program, "any.json");
        AUTO_FREE char *clean = text_clean(text);
        assert_string_equal(text, clean);

        struct recipe recipe = load("any.json");
        struct cell back = recipe_cell(&recipe);
        assert_int_equal(recipe_plan(&recipe, &program, &carried, NULL), arrlen(plan.pauses));
        assert_same_plan(&plan, &carried);
        assert_string_equal(back.scenario, cell.scenario);
        assert_string_equal(back.failure, cell.failure);
        assert_string_equal(back.workload.command[0], cell.workload.command[0]);
        assert_string_equal(back.workload.env[0], cell.workload.env[0]);
        assert_string_equal(back.workload.directory, here);
        assert_true(back.threads == round && back.placement == cell.placement &&
                    back.timeout == cell.timeout);
        cell_release(&back);
        cell_release(&cell);
        plan_release(&carried);
        plan_release(&plan);
        recipe_release(&recipe);
    }
    program_release(&program);
}

static void removing_a_pause_keeps_what_the_others_wait_for(void **state)
{
    (void)state;
    struct random random = {11};
    struct program program = {0};
    for (int round = 0; round < 500; round++) {
        struct plan whole = random_plan(&random, &program), plan = plan_copy(&whole);
        while (arrlen(plan.pauses)) {
            int index = (int)random_below(&random, arrlen(plan.pauses));
            int length = plan_length(&plan) - (plan.pauses[index].limit_us > 0);
            plan_remove(&plan, index);
            assert_int_equal(plan_length(&plan), length);
            EACH (step, plan.pauses) {
                int expected = UNTIL_QUIET;
                EACH (other, plan.pauses)
                    if ((int)other->visit == whole.pauses[step->visit].until)
                        expected = (int)(other - plan.pauses);
                assert_int_equal(step->until, expected);
            }
        }
        plan_release(&plan);
        plan_release(&whole);
    }
    program_release(&program);
}

static void appending_pauses_keeps_what_they_wait_for(void **state)
{
    (void)state;
    struct random random = {12};
    struct program program = {0};
    for (int round = 0; round < 500; round++) {
        struct plan plan = random_plan(&random, &program), from = random_plan(&random, &program);
        int before = (int)arrlen(plan.pauses),
            end = (int)random_below(&random, arrlen(from.pauses) + 1);
        int first = (int)random_below(&random, end + 1);
        plan_append(&plan, &from, first, end);
        assert_int_equal(arrlen(plan.pauses), before + end - first);
        for (int i = before; i < arrlen(plan.pauses); i++) {
            int wanted = from.pauses[plan.pauses[i].visit].until, until = plan.pauses[i].until;
            if (wanted >= first && wanted < end)
                assert_true(until >= before && (int)plan.pauses[until].visit == wanted);
            else
                assert_int_equal(until, UNTIL_QUIET);
        }
        plan_release(&plan);
        plan_release(&from);
    }
    program_release(&program);
}

static void expect_checkout(const char *path, const char *checkout)
{
    AUTO_FREE char *root = realpath(checkout, NULL);
    AUTO_FREE char *expected = string_format("%s/build %s/build/test", root, root);
    struct recipe recipe = load(path);
    AUTO_FREE char *actual =
        string_format("%s %s", recipe.cell.workload.directory, recipe.cell.workload.command[1]);
    assert_string_equal(actual, expected);
    recipe_release(&recipe);
}

static void a_recipe_follows_its_checkout(void **state)
{
    (void)state;
    shell(
        "mkdir -p first/.git first/build unrelated/.git unrelated/build && touch first/build/test");
    AUTO_FREE char *first = realpath("first", NULL);
    struct cell cell = {.workload.directory = string_format("%s/build", first)};
    arrput(cell.workload.command, path_of_part("jostle-host"));
    arrput(cell.workload.command, string_format("%s/build/test", first));
    AUTO_FREE char *inside = save_recipe(&cell, &(struct plan){0}, NULL, "first/inside.json");
    AUTO_FREE char *outside = save_recipe(&cell, &(struct plan){0}, NULL, "unrelated/outside.json");
    assert_null(strstr(inside, "\"/"));
    assert_non_null(strstr(outside, "\"{jostle}/jostle-host\""));
    shell("cp -r first second && cp unrelated/outside.json second && cp first/inside.json "
          "loose.json");
    expect_checkout("first/inside.json", "first");
    expect_checkout("second/inside.json", "second");
    expect_checkout("second/outside.json", "second");
    expect_checkout("unrelated/outside.json", "first");
    assert_int_equal(chdir("second/build"), 0);
    expect_checkout("../../loose.json", "..");
    assert_int_equal(chdir("../.."), 0);
    cell_release(&cell);
}

static void mistakes_are_named(void **state)
{
    (void)state;
#define START "{'format': 1, 'command': ['x'], "
#define PAUSE(keys) START "'pauses': [{" keys "}]}"
    static const char *const cases[][2] = {
        {"{'format': 2}", "format 2 is newer"},
        {"{'format': 1, 'cells': []}", "not a recipe"},
        {"{'format': 1, 'command': [], 'pauses': []}", "command: the command is empty"},
        {START "'pauses': [], 'placment': 'free'}", "did you mean \"placement\""},
        {START "'pauses': [], 'failure': '('}", "bad.json:1:47: failure:"},
        {START "'pauses': [], 'env': ['A']}", "env[0]: expected NAME=value"},
        {PAUSE("'thread': '1'"), "pauses[0]: \"at\" is missing"},
        {PAUSE("'thread': 'all except 1'"), "pauses[0].thread: expected a thread"},
        {PAUSE("'thread': '1', 'until': 'pause 2'"), "N from 1 to 1"},
        {PAUSE("'thread': '1', 'visit': 0"), "pauses[0].visit: 0 is not between"},
        {PAUSE("'thread': '1', 'limit': '2h'"), "more than 71 minutes"},
        {PAUSE("'thread': '1', 'at': {'clues': {'key': '12'}}"), "key: expected a hexadecimal"},
        {PAUSE("'thread': '1', 'at': {'clues': {'twin': '3 of 2'}}"), "twin: expected a position"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = string_copy(cases[i][0]);
        for (char *quote; (quote = strchr(text, '\''));)
            *quote = '"';
        save("bad.json", text);
        struct recipe recipe;
        struct error error;
        assert_false(recipe_read("bad.json", &recipe, &error));
        if (!strstr(error.text, cases[i][1]))
            fail_msg("%s gave: %s", text, error.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_recipe_comes_back_as_it_was),
        cmocka_unit_test(removing_a_pause_keeps_what_the_others_wait_for),
        cmocka_unit_test(appending_pauses_keeps_what_they_wait_for),
        cmocka_unit_test(a_recipe_follows_its_checkout),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
