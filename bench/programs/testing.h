/* What a test framework would give the C and C++ programs of the benchmark. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef UNCHECKED
#define CHECK(condition) ((void)(condition))
#else
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: check failed: %s\n", __FILE__, __LINE__, #condition);          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)
#endif

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline void join_thread(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

/* Stands for the part of a test that shares nothing. A unit takes about a microsecond. */
static inline void other_work(long units)
{
    uint64_t state = 88172645463325252U;
    for (long i = 0; i < units * 500; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    CHECK(state != 0);
}
