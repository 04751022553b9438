/*
 * A library that reports fatal signals, after UCX's libucs. Loading it takes over those named in
 * TRANSPORT_ERROR_SIGNALS, whoever had them before.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A signal handler. */
static void report_fatal_signal(int number)
{
    static const char message[] = "transport: caught a fatal signal\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    signal(number, SIG_DFL);
    raise(number);
}

__attribute__((constructor)) static void transport_init(void)
{
    static const struct {
        const char *name;
        int number;
    } fatal[] = {{"SIGILL", SIGILL}, {"SIGSEGV", SIGSEGV}, {"SIGBUS", SIGBUS}, {"SIGFPE", SIGFPE}};
    const char *wanted = getenv("TRANSPORT_ERROR_SIGNALS");
    struct sigaction action = {.sa_handler = report_fatal_signal};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (!wanted || strstr(wanted, fatal[i].name))
            sigaction(fatal[i].number, &action, NULL);
}
