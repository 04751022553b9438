/* Time limits under a clock that may stand still. clock.c says why. Safe in signal handlers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* The time limit of one wait, over the attempts that it takes to run it out. */
struct time_limit {
    const struct timespec *asked, *given; /* by the program, and for the next attempt */
    bool absolute;
    uint64_t lost_ns; /* the time lost so far that `given` makes up for */
    struct timespec moved;
};

/* `asked` may be NULL. */
void time_limit_begin(struct time_limit *limit, const struct timespec *asked, bool absolute);

/* Call it when an attempt has timed out. True if the wait is to go on, with a new `given`. */
bool time_limit_is_put_off(struct time_limit *limit);

/* Evaluates `wait`, which takes `limit.given`, until `timed_out` is false of `result`, or final. */
#define WITHIN_LIMIT(asked, absolute, wait, timed_out)                                             \
    ({                                                                                             \
        struct time_limit limit;                                                                   \
        time_limit_begin(&limit, asked, absolute);                                                 \
        __typeof__(wait) result;                                                                   \
        do                                                                                         \
            result = (wait);                                                                       \
        while ((timed_out) && time_limit_is_put_off(&limit));                                      \
        result;                                                                                    \
    })
