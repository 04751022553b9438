/* Lets the correct programs build against glibc 2.28, for `make test-dist`. */
#pragma once

#include <features.h>

#if __GLIBC_PREREQ(2, 34)
#define NEEDS(function)
#define LEAST_SIGNAL_STACK sysconf(_SC_MINSIGSTKSZ)
#else
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Skips the case where the glibc that it runs under lacks the function. */
#define NEEDS(function)                                                                            \
    if (!(function))                                                                               \
    _exit(77)

enum { AUXILIARY_LEAST_STACK = 51, STACK_IF_UNTOLD = 4096 };
#define LEAST_SIGNAL_STACK (getauxval(AUXILIARY_LEAST_STACK) ?: STACK_IF_UNTOLD)

#define mallinfo2 mallinfo
#define gettid own_gettid

static inline pid_t own_gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static inline void closefrom(int lowest)
{
    for (int descriptor = lowest; descriptor < 1024; descriptor++)
        close(descriptor);
}

#ifndef __cplusplus
__attribute__((weak)) int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t,
                                                 const struct timespec *);
__attribute__((weak)) int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
__attribute__((weak)) int pthread_attr_setsigmask_np(pthread_attr_t *, const sigset_t *);
#endif
#endif
