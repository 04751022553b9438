/*
 * system and popen start a shell with `environ` and pass no wrapper on the way. Changing `environ`
 * would show to other threads. So if it lacks our variables, the shell is told to export them and
 * to replace itself with a second shell, which has the runtime and runs the command.
 */
#include "harness/runtime/runtime.h"

#include <paths.h>

struct request {
    const char *command;
    const char *mode; /* for popen; NULL for system */
    FILE *stream;
};

static int run(struct request *request, const char *command)
{
    if (!request->mode)
        return REAL(system)(command);
    request->stream = REAL(popen)(command, request->mode);
    return 0;
}

static void write_quoted(struct text *text, const char *word)
{
    write_text(text, "'");
    for (const char *quote; (quote = find_text(word, "'")); word = quote + 1) {
        write_bytes(text, word, (size_t)(quote - word));
        write_text(text, "'\\''");
    }
    write_text(text, word);
    write_text(text, "'");
}

static bool is_inherited(const char *entry)
{
    for (char **own = environ; own && *own; own++)
        if (*own == entry)
            return true;
    return false;
}

static void write_command(struct text *text, char *const *environment, const char *command)
{
    for (; *environment; environment++) {
        if (is_inherited(*environment))
            continue;
        write_text(text, "export ");
        write_quoted(text, *environment);
        write_text(text, "; ");
    }
    write_text(text, "exec " _PATH_BSHELL " -c ");
    write_quoted(text, command);
    write_bytes(text, " sh", sizeof " sh"); /* its $0 */
}

static int run_exporting(char *const *environment, void *argument)
{
    struct request *request = argument;
    struct text measure = {0};
    if (environment && environment_is_complete(environment))
        write_command(&measure, environment, request->command);
    if (!measure.length || measure.length > MOST_STACK_BYTES) {
        log_fact(FACT_OUT_OF_REACH);
        return run(request, request->command);
    }
    char command[measure.length];
    write_command(&(struct text){.bytes = command}, environment, request->command);
    return run(request, command);
}

static int start_shell(struct request *request)
{
    if (!process.arena || process.confined || !request->command || environment_is_complete(environ))
        return run(request, request->command);
    return environment_pass_on(environ, preloading_at(AT_FDCWD, _PATH_BSHELL), run_exporting,
                               request);
}

WRAPPER(int, system, const char *command)
{
    struct thread_record *record = threads_note_spawn(0);
    int status = start_shell(&(struct request){.command = command});
    deaths_note_status(threads_end_spawn(record, 0), status);
    return status;
}

WRAPPER(FILE *, popen, const char *command, const char *mode)
{
    struct request request = {.command = command, .mode = mode};
    threads_note_spawn(0);
    start_shell(&request);
    return request.stream;
}
