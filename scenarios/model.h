/* What the models that are commands share. Status 2 means that a model could not be set up. */
#pragma once

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_UNUSABLE = 2 };

/* The index of `word` in the NULL-ended `choices`. Exits with the list if it is not there. */
static inline int choose(const char *word, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (!strcmp(word, choices[i]))
            return i;
    fprintf(stderr, "%s: \"%s\" is not one of:", program_invocation_short_name, word);
    for (; *choices; choices++)
        fprintf(stderr, " %s", *choices);
    fputc('\n', stderr);
    exit(EXIT_UNUSABLE);
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, routine, argument);
    if (cause)
        errx(EXIT_UNUSABLE, "cannot start a thread: %s", strerror(cause));
    return thread;
}

/* Passes on the result of dlopen or dlsym, or exits with the loader's message. */
static inline void *loaded(void *result)
{
    if (!result)
        errx(EXIT_UNUSABLE, "%s", dlerror());
    return result;
}
