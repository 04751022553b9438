#include "cmd/commands.h"
#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum takes_command { COMMAND_NEVER, COMMAND_OPTIONAL, COMMAND_REQUIRED };

static const struct subcommand {
    const char *name;
    int (*main)(const struct options *options, struct error *error);
    unsigned kind;
    int fewest, most; /* operands */
    enum takes_command command;
    const char *usage, *summary, *example;
} subcommands[] = {
    {"hunt", hunt_main, FOR_HUNT, 0, 0, COMMAND_REQUIRED, " -- CMD [ARG...]",
     "Make a flaky command fail, explain why, and save a recipe", " --time 1m -- ./cache_test"},
    {"replay", replay_main, FOR_REPLAY, 1, 1, COMMAND_OPTIONAL, " RECIPE [-- CMD [ARG...]]",
     "Run a recipe 20 times and count the failures", " cache-1.json -- ./cache_test_fixed"},
    {"compare", compare_main, FOR_COMPARE, 2, 2, COMMAND_NEVER, " 'OLD CMD' 'NEW CMD'",
     "Say whether a bug is fixed, and what the fix costs",
     " './cache_test_old -t 4' './cache_test -t 4'"},
    {"run", run_main, FOR_RUN, 0, 1, COMMAND_NEVER, " [FILE]",
     "Run a scenario file (default scenarios.json) and print the matrix",
     " --only 'cache-*' --suite-time 10m"},
    {"suite", suite_main, FOR_RUN | FOR_SUITE, 0, 0, COMMAND_REQUIRED, " -- RUNNER [ARG...]",
     "List a test runner's tests, and run each as a cell",
     " --suite-time 10m -- ctest --test-dir build"},
    {"report", report_main, FOR_REPORT, 1, INT_MAX, COMMAND_NEVER, " DIR...",
     "Merge stored results and write the reports again", " --out merged shard-1 shard-2"},
    {"init", init_main, FOR_INIT, 0, 0, COMMAND_REQUIRED, " -- CMD [ARG...]",
     "Write a scenarios.json for a command or a test runner",
     " -- ./cache_test --threads {threads}"},
    {"demo", demo_main, FOR_RUN, 0, 0, COMMAND_NEVER, "", "Run the bundled scenarios",
     " --time 2s"},
    {"doctor", doctor_main, FOR_DOCTOR, 0, 0, COMMAND_NEVER, "",
     "Show what this machine allows, and what follows from that", ""},
};

static void print_overview(FILE *out)
{
    fputs("Usage: jostle COMMAND [OPTION...]\n\n"
          "jostle pauses the threads of an unmodified program until its rare bug shows.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(out, "  %-8s %s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nExample: jostle hunt -- ./flaky_test\n"
          "See also jostle COMMAND --help and jostle --version.\n"
          "Exit status: 0 all as expected, 1 a failure, 125 could not test.\n",
          out);
}

static int print_help(const struct subcommand *chosen)
{
    printf("Usage: jostle %s [OPTION...]%s\n\n%s.\n\n", chosen->name, chosen->usage,
           chosen->summary);
    options_print_help(chosen->kind);
    printf("\nExample: jostle %s%s\n", chosen->name, chosen->example);
    return 0;
}

static const struct subcommand *find_subcommand(const char *typed, struct error *error)
{
    const char *names[COUNT_OF(subcommands) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        names[i] = subcommands[i].name;
    int index = names_find(names, typed);
    if (index >= 0)
        return &subcommands[index];
    bool is_program = strchr(typed, '/') || !strcmp(typed, "--");
    AUTO_FREE char *advice = is_program ? string_copy(HUNT_ADVICE) : names_advise(names, typed);
    fail(error, "unknown command \"%s\"; %s", typed, advice);
    return NULL;
}

static bool check_operands(const struct subcommand *chosen, struct options *options,
                           struct error *error)
{
    if (chosen->command == COMMAND_NEVER) /* then "--" only protects names that start with "-" */
        EACH (word, options->command)
            arrput(options->operands, *word);
    if (arrlen(options->operands) > chosen->most)
        return fail(error, "unexpected \"%s\"; usage: jostle %s [OPTION...]%s",
                    options->operands[chosen->most], chosen->name, chosen->usage);
    if (arrlen(options->operands) < chosen->fewest ||
        (chosen->command == COMMAND_REQUIRED && !options->command))
        return fail(error, "too few arguments; usage: jostle %s [OPTION...]%s", chosen->name,
                    chosen->usage);
    return true;
}

static int dispatch(int argc, char **argv, struct error *error)
{
    static const char *const asks_help[] = {"help", "--help", "-h", NULL};
    bool help = argc > 0 && names_find(asks_help, argv[0]) >= 0;
    if (argc <= help) {
        print_overview(help ? stdout : stderr);
        return help ? 0 : EXIT_UNTESTED;
    }
    if (!strcmp(argv[0], "--version")) {
        puts("jostle " JOSTLE_VERSION);
        return 0;
    }
    const struct subcommand *chosen = find_subcommand(argv[help], error);
    if (!chosen)
        return EXIT_UNTESTED;
    if (help)
        return print_help(chosen);
    struct options options;
    int status = EXIT_UNTESTED;
    if (options_parse(&options, chosen->kind, argc, argv, error)) {
        if (options.help)
            status = print_help(chosen);
        else if (check_operands(chosen, &options, error))
            status = chosen->main(&options, error);
    }
    options_release(&options);
    return status;
}

int main(int argc, char **argv)
{
    /* Were one closed, the next file that we open would take its place. */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return EXIT_UNTESTED;
    signal(SIGPIPE, SIG_IGN); /* `jostle run | head` must still clean up and store its results */
    signal(SIGXFSZ, SIG_IGN); /* past `ulimit -f`, a write fails with an error that we can show */

    struct error error = {0};
    int status = dispatch(argc - 1, argv + 1, &error);
    if (fflush(stdout) != 0 && errno != EPIPE && status < EXIT_UNTESTED) {
        fail(&error, "cannot write to standard output: %s", strerror(errno));
        status = EXIT_UNTESTED;
    }
    if (*error.text && status >= EXIT_UNTESTED) {
        AUTO_FREE char *message = text_clean_line(error.text);
        fprintf(stderr, "jostle: %s\n", message);
    }
    if (status > EXIT_BY_SIGNAL) {
        signal(status - EXIT_BY_SIGNAL, SIG_DFL);
        raise(status - EXIT_BY_SIGNAL);
    }
    return status;
}
