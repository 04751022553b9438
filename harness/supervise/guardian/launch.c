/* Starting the workload: its environment, its standard input and its scratch folder. */
#include "harness/supervise/guardian/services.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/runtime/preloading.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_VARIABLES = 1 << 16 };

static char **command, **filled_command; /* the second, if there is one, is what runs */
static char **unfilled_variables;
static const char *input;
static int own_variables;
static const char *scratch;
static char **first_variables; /* as we were started */
static int first_directory;
static DIR *scratch_listing;
static cpu_set_t allowed_cpus;
static bool pinned, preloads_all, has_moved;

static void add_to_variable(const char *name, const char *value, bool in_front)
{
    const char *old = getenv(name);
    AUTO_FREE char *joined =
        !old || !*old ? string_copy(value)
                      : string_format("%s:%s", in_front ? value : old, in_front ? old : value);
    setenv(name, joined, 1);
}

static bool preload(const char *runtime, struct error *error)
{
    AUTO_FREE char *arena = string_format("/proc/%d/fd/%d", (int)getpid(), CHANNEL_ARENA);
    setenv(ARENA_VARIABLE, arena, 1);
    static int file = -1;
    if (file < 0 && (file = open(runtime, O_RDONLY | O_CLOEXEC)) < 0)
        return fail(error, "cannot open jostle's runtime %s: %s", runtime, strerror(errno));
    /* LD_PRELOAD cannot quote its separators. */
    AUTO_FREE char *alias = string_format("/proc/%d/fd/%d", (int)getpid(), file);
    /* With services, each program is judged as it starts. */
    preloads_all = services_count();
    if (preloads_all || preloading_on_path(command[0], getenv("PATH")) != PRELOAD_REFUSED)
        add_to_variable(PRELOAD_VARIABLE, strpbrk(runtime, " :") ? alias : runtime, true);
    add_to_variable(ASAN_VARIABLE, ASAN_ANY_ORDER, false);
    /* Linked in statically, it cannot be told from a program that quotes it, except by its status.
     */
    add_to_variable("UBSAN_OPTIONS", "halt_on_error=1", true);
    return true;
}

void launch_begin(const char *scratch_folder)
{
    /* A core_pattern that is a pipe ignores a limit of 0, but not one of 1. */
    struct rlimit cores;
    getrlimit(RLIMIT_CORE, &cores);
    cores.rlim_cur = cores.rlim_max ? 1 : 0;
    setrlimit(RLIMIT_CORE, &cores);
    scratch = scratch_folder;
    scratch_listing = opendir(scratch);
    setenv("TMPDIR", scratch, 1);
    first_directory = open(".", O_PATH | O_CLOEXEC);
    for (char **variable = environ; *variable; variable++)
        arrput(first_variables, *variable);
}

/* Undoes what an earlier workload set. setenv changes the list in place, so it gets a copy. */
static bool start_over(void)
{
    static char **variables;
    arrfree(variables);
    EACH (variable, first_variables)
        arrput(variables, *variable);
    arrput(variables, NULL);
    environ = variables;
    own_variables = 0;
    bool is_back = !has_moved || fchdir(first_directory) == 0;
    has_moved = !is_back;
    return is_back;
}

bool launch_prepare(char **arguments, struct error *error)
{
    if (!start_over())
        return fail(error, "cannot return to the current folder: %s", strerror(errno));
    input = *arguments[ARGUMENT_INPUT] ? arguments[ARGUMENT_INPUT] : "/dev/null";
    const char *directory = arguments[ARGUMENT_DIRECTORY];
    has_moved = *directory;
    if (*directory && (chdir(directory) != 0 || setenv("PWD", directory, 1) != 0))
        return fail(error, "cannot enter %s: %s", directory, strerror(errno));
    for (command = arguments + ARGUMENT_REST; strcmp(*command, "--") != 0; command++)
        putenv(*command);
    command++;
    if (!program_check_line_ends(command[0], getenv("PATH"), error))
        return false;
    if (*arguments[ARGUMENT_RUNTIME] && !preload(arguments[ARGUMENT_RUNTIME], error))
        return false;
    while (environ[own_variables])
        own_variables++;
    bool has_placeholders = strcmp(arguments[ARGUMENT_PLACEHOLDERS], "0") != 0;
    for (char **given = arguments + ARGUMENT_REST; given < command - 1; given++) {
        AUTO_FREE char *name = string_format("%.*s", (int)strcspn(*given, "="), *given);
        if (per_trial_in_text(*given) &&
            has_placeholders) /* as it is now, with what `preload` added */
            arrput(unfilled_variables, string_format("%s=%s", name, getenv(name)));
    }
    return true;
}

void launch_fill(const struct per_trial *values)
{
    static char **filled_variables; /* putenv keeps no copy */
    char **old = filled_variables;
    filled_variables = NULL;
    EACH (variable, unfilled_variables) {
        arrput(filled_variables, per_trial_fill(*variable, values));
        putenv(arrlast(filled_variables));
    }
    strings_free(old);
    strings_free(filled_command);
    filled_command = NULL;
    for (char **word = command; *word; word++)
        arrput(filled_command, per_trial_fill(*word, values));
    arrput(filled_command, NULL);
}

int launch_variables(const struct request *request)
{
    int wanted = request->variables;
    if (!wanted || wanted > MOST_VARIABLES)
        return own_variables + request->padding;
    /* None can be taken away, but whether there is room for one more is what usually matters. */
    return wanted >= own_variables ? wanted : own_variables + (own_variables - wanted) % 2;
}

/* Passing a small trial from CPU to CPU costs a fifth of its time in interrupts and cold caches. */
void launch_stay_on(int cpu, pid_t server)
{
    if (cpu < 0 || (!pinned && sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0))
        return;
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    sched_setaffinity(server, sizeof only, &only);
    pinned = sched_setaffinity(0, sizeof only, &only) == 0 || pinned;
}

/* A service's own variable replaces the inherited one, but for the lists that `preload` is in. */
static void put_variable(char ***environment, const char *variable, char ***owned)
{
    static const char *const lists[] = {PRELOAD_VARIABLE "=", ASAN_VARIABLE "=", "UBSAN_OPTIONS="};
    size_t name = strcspn(variable, "=") + 1;
    bool joins = false;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        joins |= !strncmp(variable, lists[i], name);
    EACH (old, *environment) {
        if (strncmp(*old, variable, name) != 0)
            continue;
        arrput(*owned,
               joins ? string_format("%s:%s", *old, variable + name) : string_copy(variable));
        *old = arrlast(*owned);
        return;
    }
    arrput(*environment, (char *)variable);
}

/* The runtime is the first of the list. */
static void withhold_runtime(char **environment, char ***owned)
{
    EACH (variable, environment) {
        if (strncmp(*variable, PRELOAD_VARIABLE "=", strlen(PRELOAD_VARIABLE "=")) != 0)
            continue;
        const char *others = strchr(*variable, ':');
        arrput(*owned, string_format(PRELOAD_VARIABLE "=%s", others ? others + 1 : ""));
        *variable = arrlast(*owned);
    }
}

pid_t launch_process(struct process_start start, struct error *error)
{
    const struct service *service = start.service;
    const char *source = service ? "/dev/null" : input;
    int output = output_write_end(service ? start.index + 1 : 0);
    char **service_words = service ? strings_copy(service->command) : NULL;
    if (service)
        arrput(service_words, NULL);
    char **words = service_words ?: filled_command ?: command;
    if (pinned)
        pinned = sched_setaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0;
    char **owned = NULL, **environment = NULL;
    for (int i = 0; i < own_variables; i++)
        arrput(environment, environ[i]);
    for (int i = 0; i < start.variables - own_variables; i++) {
        arrput(owned, string_format("JOSTLE_PAD%d=", i));
        arrput(environment, arrlast(owned));
    }
    for (long i = 0; service && i < arrlen(service->env); i++)
        put_variable(&environment, service->env[i], &owned);
    if (preloads_all && preloading_on_path(words[0], getenv("PATH")) == PRELOAD_REFUSED)
        withhold_runtime(environment, &owned);
    arrput(environment, NULL);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (service ? POSIX_SPAWN_SETPGROUP : 0));

    pid_t child = 0;
    int file = open(source, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        fail(error, "cannot read %s: %s", source, strerror(errno));
    } else {
        posix_spawn_file_actions_t files;
        posix_spawn_file_actions_init(&files);
        posix_spawn_file_actions_adddup2(&files, file, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
        const char *directory = service ? service->directory : NULL;
        /* glibc 2.28 cannot have the child change its folder. */
        int here = directory ? open(".", O_PATH | O_CLOEXEC) : -1;
        if (directory && chdir(directory) != 0) {
            fail(error, "cannot enter %s: %s", directory, strerror(errno));
        } else if (!service || program_check_line_ends(words[0], getenv("PATH"), error)) {
            int problem = posix_spawnp(&child, words[0], &files, &attributes, words, environment);
            if (problem) {
                child = 0;
                fail(error, "cannot run %s%s: %s", service ? "the service " : "", words[0],
                     strerror(problem));
            }
        }
        if (here >= 0) {
            (void)!fchdir(here);
            close(here);
        }
        posix_spawn_file_actions_destroy(&files);
        close(file);
    }
    posix_spawnattr_destroy(&attributes);
    strings_free(owned);
    strings_free(service_words);
    arrfree(environment);
    return child;
}

/* Looking is a few microseconds; making a new folder on a disk is a third of a small trial. */
static bool scratch_is_untouched(void)
{
    struct stat status;
    if (!scratch_listing || lstat(scratch, &status) != 0 || status.st_mode != (S_IFDIR | S_IRWXU))
        return false;
    rewinddir(scratch_listing);
    int entries = 0;
    while (entries <= 2 && readdir(scratch_listing))
        entries++;
    return entries == 2;
}

void launch_reset_scratch(void)
{
    if (scratch_is_untouched())
        return;
    if (scratch_listing)
        closedir(scratch_listing);
    folder_remove(scratch);
    mkdir(scratch, S_IRWXU);
    scratch_listing = opendir(scratch);
}

void launch_remove_scratch(void)
{
    folder_remove(scratch);
}
