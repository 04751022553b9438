/* The kinds of place where the runtime can pause a thread. */
#pragma once

#include <stdbool.h>

enum site_kind {
    SITE_INSTRUCTION,  /* has a probe */
    SITE_CALL,         /* a call to a function that the runtime wraps */
    SITE_THREAD_START, /* also the start of a forked child */
    SITE_THREAD_END,   /* before thread-local destructors */
    SITE_EXIT,         /* before the exit handlers, or after them */
    SITE_NOWHERE,      /* where no thread can be paused, as in generated code */
};

/* What wrapped functions do; several functions share each. The second column is for people. */
#define CALLS(X)                                                                                   \
    X(CALL_NONE, "none")                                                                           \
    X(CALL_LOCK, "lock")                                                                           \
    X(CALL_READ_LOCK, "read-lock")                                                                 \
    X(CALL_WRITE_LOCK, "write-lock")                                                               \
    X(CALL_UNLOCK, "unlock")                                                                       \
    X(CALL_WAIT, "wait")                                                                           \
    X(CALL_SIGNAL, "signal")                                                                       \
    X(CALL_SEMAPHORE_WAIT, "sem_wait")                                                             \
    X(CALL_SEMAPHORE_POST, "sem_post")                                                             \
    X(CALL_FUTEX_WAIT, "futex-wait")                                                               \
    X(CALL_FUTEX_WAKE, "futex-wake")                                                               \
    X(CALL_BARRIER, "barrier")                                                                     \
    X(CALL_CREATE, "thread-create")                                                                \
    X(CALL_JOIN, "join")                                                                           \
    X(CALL_MALLOC, "malloc")                                                                       \
    X(CALL_FREE, "free")                                                                           \
    X(CALL_GETENV, "getenv")                                                                       \
    X(CALL_SETENV, "setenv")                                                                       \
    X(CALL_FORK, "fork")                                                                           \
    X(CALL_DLCLOSE, "dlclose")                                                                     \
    X(CALL_CLOSE, "close")                                                                         \
    X(CALL_SIGACTION, "sigaction")                                                                 \
    X(CALL_FILE_READ, "file-read")                                                                 \
    X(CALL_FILE_WRITE, "file-write")                                                               \
    X(CALL_FILE_LOCK, "file-lock")

#define CALL_CONSTANT(constant, name) constant,
#define CALL_NAME(constant, name) name,
enum call { CALLS(CALL_CONSTANT) CALL_KINDS };

static inline bool call_takes_lock(enum call call)
{
    return call == CALL_LOCK || call == CALL_READ_LOCK || call == CALL_WRITE_LOCK;
}

static inline bool call_is_on_file(enum call call)
{
    return call == CALL_FILE_READ || call == CALL_FILE_WRITE || call == CALL_FILE_LOCK;
}
