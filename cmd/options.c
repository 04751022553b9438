#include "cmd/options.h"

#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/common/values.h"
#include "harness/scenario/scenario.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SHARDS = 100000, OPERAND = 1, FIRST_CODE = 256 };

static bool set_flag(char *text, void *field, struct error *error)
{
    (void)text, (void)error;
    *(bool *)field = true;
    return true;
}

static bool set_text(char *text, void *field, struct error *error)
{
    *(char **)field = text;
    return *text || fail(error, "the value is empty");
}

static bool add_text(char *text, void *field, struct error *error)
{
    return set_text(text, arraddnptr(*(char ***)field, 1), error);
}

static bool set_pattern(char *text, void *field, struct error *error)
{
    return set_text(text, field, error) && check_pattern(text, error);
}

static bool set_duration(char *text, void *field, struct error *error)
{
    return parse_duration(text, field, error);
}

static bool set_trials(char *text, void *field, struct error *error)
{
    return parse_count(text, 1, SCENARIO_MAX_COUNT, field, error);
}

static bool set_jobs(char *text, void *field, struct error *error)
{
    return parse_count(text, 1, CELL_MAX_JOBS, field, error);
}

static bool set_choice(const char *const *names, const char *text, int *field, struct error *error)
{
    AUTO_FREE char *advice = names_advise(names, text);
    *field = names_find(names, text);
    return *field >= 0 || fail(error, "unknown value \"%s\"; %s", text, advice);
}

static bool set_placement(char *text, void *field, struct error *error)
{
    return set_choice(placement_names, text, field, error);
}

static bool set_perturb(char *text, void *field, struct error *error)
{
    return set_choice(perturb_names, text, field, error);
}

static bool set_seed(char *text, void *field, struct error *error)
{
    char *end;
    errno = 0;
    *(struct seed_option *)field =
        (struct seed_option){true, strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16)};
    return (isdigit((unsigned char)*text) && !*end && !errno) ||
           fail(error, "\"%s\" is not a whole number below 2^64", text);
}

static bool set_shard(char *text, void *field, struct error *error)
{
    struct shard_option *shard = field;
    AUTO_FREE char *copy = string_copy(text);
    char *count = copy, *index = strsep(&count, "/");
    return (count && parse_count(count, 1, MAX_SHARDS, &shard->count, error) &&
            parse_count(index, 1, shard->count, &shard->index, error)) ||
           fail(error, "\"%s\" is not I/N with 1 <= I <= N <= %d", text, MAX_SHARDS);
}

static bool set_tasks(char *text, void *field, struct error *error)
{
    return parse_count(text, 1, MAX_SHARDS, field, error);
}

static bool add_sbatch_options(char *text, void *field, struct error *error)
{
    char **assignments = NULL;
    bool ok = text[strspn(text, " ")] == '-'
                  ? parse_command(text, &assignments, field, error)
                  : fail(error, "\"%s\" is not an option, such as --partition=long", text);
    strings_free(assignments);
    return ok;
}

#define FIELD(name) offsetof(struct options, name)
#define SEARCHES (FOR_RUN | FOR_HUNT | FOR_COMPARE)
#define TRIES (SEARCHES | FOR_REPLAY)

static const struct option_entry {
    const char *name, *value;
    unsigned commands;
    bool (*set)(char *text, void *field, struct error *error);
    size_t offset;
    const char *help;
} table[] = {
    {"--time", "D", TRIES, set_duration, FIELD(time), "budget for each cell: 250ms, 5s, 2m, 1h"},
    {"--trials", "N", TRIES, set_trials, FIELD(trials), "the most trials for each cell"},
    {"--suite-time", "D", FOR_RUN, set_duration, FIELD(suite_time),
     "one budget, shared among all cells"},
    {"--timeout", "D", TRIES, set_duration, FIELD(timeout),
     "limit for one trial, not counting pauses"},
    {"--max-stall", "D", TRIES, set_duration, FIELD(max_stall),
     "the longest stall that a test must bear (default: 50ms)"},
    {"--strict", NULL, TRIES, set_flag, FIELD(strict), "let warnings fail their cell"},
    {"--jobs", "N", TRIES, set_jobs, FIELD(jobs), "trials at once"},
    {"--seed", "S", TRIES, set_seed, FIELD(seed), "seed of the search (default: random)"},
    {"--placement", "P", TRIES, set_placement, FIELD(placement),
     "free, spread, packed, single or cross-numa"},
    {"--perturb", "MODE", SEARCHES, set_perturb, FIELD(perturb),
     "auto, calls (pause only at calls) or none (only repeat)"},
    {"--focus", "GLOB", SEARCHES, add_text, FIELD(focus),
     "press on this library, file or function (repeatable)"},
    {"--only", "GLOB", FOR_RUN, add_text, FIELD(only),
     "run this scenario, scenario/variant or test (repeatable)"},
    {"--list", "'CMD'", FOR_SUITE | FOR_INIT, set_text, FIELD(list),
     "CMD prints a test's name a line; {test} stands for it"},
    {"--file", "FILE", FOR_COMPARE, set_text, FIELD(file),
     "OLD and NEW are scenario/variant in this scenario file"},
    {"--recipe", "FILE", FOR_COMPARE, set_text, FIELD(recipe),
     "ask only about the bug of this recipe"},
    {"--keep-going", NULL, TRIES, set_flag, FIELD(keep_going),
     "use the whole budget, even after a failure"},
    {"--no-shrink", NULL, TRIES, set_flag, FIELD(no_shrink), "report a failure as it came"},
    {"--failure", "RE", TRIES, set_pattern, FIELD(failure),
     "count a failed trial only if its output matches"},
    {"--ignore", "RE", TRIES, set_pattern, FIELD(ignore),
     "never count a failed trial whose output matches"},
    {"--stdin", "FILE", TRIES, set_text, FIELD(input),
     "what every trial reads; - waits for all of our own input"},
    {"--shard", "I/N", FOR_RUN | FOR_HUNT, set_shard, FIELD(shard),
     "do part I of N, counted from 1"},
    {"--slurm", "N", FOR_RUN | FOR_HUNT, set_tasks, FIELD(slurm),
     "run as N shards in a Slurm job array, and merge them"},
    {"--sbatch", "OPTIONS", FOR_RUN | FOR_HUNT, add_sbatch_options, FIELD(sbatch),
     "more options for sbatch: '-p long -t 60' (repeatable)"},
    {"--baseline", "DIR", FOR_RUN | FOR_HUNT | FOR_REPORT, set_text, FIELD(baseline),
     "mark findings new, known or gone against this result"},
    {"--accept", "ID", FOR_RUN | FOR_HUNT, add_text, FIELD(accept),
     "this finding is known, and fails no cell (repeatable)"},
    {"--gdb", NULL, FOR_REPLAY, set_flag, FIELD(gdb), "open gdb at the moment of failure"},
    {"--out", "DIR", TRIES | FOR_REPORT, set_text, FIELD(out),
     "where results go (default: under jostle-out/)"},
    {"--json", NULL, TRIES | FOR_REPORT, set_flag, FIELD(json),
     "print result.json, and nothing else, on standard output"},
    {"--help", NULL, ~0U, set_flag, FIELD(help), "show this help"},
};

/* Our name for an option as stress, make and the like spell it, with two dashes; or NULL. */
static const char *our_spelling(const char *typed, const char *const *names)
{
    static const char *const spellings[][2] = {
        {"--count", "--trials"}, {"--n", "--trials"}, {"--p", "--jobs"},
        {"--j", "--jobs"},       {"--o", "--out"},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (!strcmp(typed, spellings[i][0]) && names_find(names, spellings[i][1]) >= 0)
            return spellings[i][1];
    return NULL;
}

static bool refuse_option(const char *command, const char *argument, const char *const *names,
                          struct error *error)
{
    const char *bare = argument + strspn(argument, "-");
    AUTO_FREE char *typed = string_format("--%.*s", (int)strcspn(bare, "=0123456789"), bare);
    const char *nearest = our_spelling(typed, names);
    if (!nearest && strlen(typed) > 3)
        nearest = names_nearest(names, typed);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (!strcmp(table[i].name, typed) && names_find(names, typed) < 0)
            return fail(error, "%s does not take %s; see jostle %s --help", command, typed,
                        command);
    if (nearest)
        return fail(error, "unknown option %s; did you mean %s?", argument, nearest);
    return fail(error, "unknown option %s; see jostle %s --help", argument, command);
}

static void keep_for_tasks(struct options *options, const struct option_entry *entry,
                           const char *value)
{
    static const char *const submitters_own[] = {"--slurm", "--sbatch", "--out", "--json",
                                                 "--stdin", "--seed",   NULL};
    if (names_find(submitters_own, entry->name) < 0)
        arrput(options->for_tasks,
               value ? string_format("%s=%s", entry->name, value) : string_copy(entry->name));
}

bool options_parse(struct options *options, unsigned kind, int argc, char **argv,
                   struct error *error)
{
    struct option known[COUNT_OF(table) + 1] = {0};
    const char *names[COUNT_OF(table) + 1] = {0};
    for (int i = 0, count = 0; i < (int)COUNT_OF(table); i++) {
        if (table[i].commands & kind) {
            names[count] = table[i].name;
            known[count++] =
                (struct option){table[i].name + 2, !!table[i].value, 0, FIRST_CODE + i};
        }
    }
    *options = (struct options){.subcommand = argv[0],
                                .mode = kind & FOR_RUN ? "run" : argv[0],
                                .placement = NOT_CHOSEN,
                                .perturb = NOT_CHOSEN};
    /* Where the only operand is a command, its first word ends our options even without "--". */
    const char *letters = kind & (FOR_HUNT | FOR_INIT | FOR_SUITE) ? "+:h" : "-:h";
    for (int at = 1, code; (code = getopt_long(argc, argv, letters, known, NULL)) != -1;
         at = optind) {
        const struct option_entry *entry = code >= FIRST_CODE ? &table[code - FIRST_CODE] : NULL;
        if (code == OPERAND)
            arrput(options->operands, optarg);
        else if (code == 'h')
            options->help = true;
        else if (code == ':')
            return fail(error, "%s needs a value", argv[at]);
        /* An abbreviation would change its meaning when an option is added. */
        else if (!entry || strcspn(argv[at], "=") != strlen(entry->name))
            return refuse_option(argv[0], argv[at], names, error);
        else if (!entry->set(optarg, (char *)options + entry->offset, error))
            return fail(error, "%s: %s", entry->name, error->text);
        else
            keep_for_tasks(options, entry, optarg);
    }
    for (int i = optind; i < argc; i++)
        arrput(options->command, argv[i]);
    if (options->slurm && options->shard.count)
        return fail(error, "--slurm gives each task its shard, so leave out --shard");
    return options->slurm || !options->sbatch || fail(error, "--sbatch needs --slurm N");
}

void options_release(struct options *options)
{
    strings_free(options->sbatch);
    strings_free(options->for_tasks);
    arrfree(options->only);
    arrfree(options->focus);
    arrfree(options->accept);
    arrfree(options->operands);
    arrfree(options->command);
}

void options_print_help(unsigned kind)
{
    for (const struct option_entry *entry = table; entry < table + COUNT_OF(table); entry++)
        if (entry->commands & kind)
            printf("  %s %-*s %s\n", entry->name, 16 - (int)strlen(entry->name),
                   entry->value ? entry->value : "", entry->help);
}
