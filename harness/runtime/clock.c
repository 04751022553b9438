/*
 * The program's view of time. A failure after a long stall may only mean that one of the test's own
 * sleeps or time limits ran out. To find out, the driver runs the same plan with
 * ORDER_CLOCK_STANDS: threads are held as before, but what a stall lasts beyond max_stall is lost
 * to the program's clocks, sleeps and time limits. In every other trial these wrappers only
 * forward. Safe in signal handlers.
 */
#include "harness/runtime/clock.h"
#include "harness/runtime/runtime.h"

/* While the clock stands, a wait that is due looks again this often. */
enum { RETRY_NS = 1000000, SECOND_NS = 1000000000, MILLISECOND_NS = 1000000 };

static uint64_t raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = *highest;
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value))
        continue;
    return seen < value ? value : seen;
}

static bool may_stand(void)
{
    return process.orders & ORDER_CLOCK_STANDS;
}

/* A hold that is just ending is counted short for a moment, so the highest reading is kept. */
static uint64_t lost_by(uint64_t now)
{
    struct trial_state *state = &process.arena->state;
    return raise_to(&state->lost_ns, state->lost_before_ns + arena_excess_ns(process.arena, now));
}

static struct timespec later(struct timespec time, uint64_t nanoseconds)
{
    uint64_t sum = (uint64_t)time.tv_nsec + nanoseconds;
    /* A limit that stands for "never" must not wrap round. */
    time_t seconds;
    if (__builtin_add_overflow(time.tv_sec, sum / SECOND_NS, &seconds))
        return time;
    return (struct timespec){seconds, (long)(sum % SECOND_NS)};
}

void time_limit_begin(struct time_limit *limit, const struct timespec *asked, bool absolute)
{
    *limit = (struct time_limit){.asked = asked, .given = asked, .absolute = absolute};
    if (!may_stand() || !asked)
        return;
    limit->lost_ns = lost_by(system_nanoseconds());
    if (absolute && limit->lost_ns) {
        limit->moved = later(*asked, limit->lost_ns);
        limit->given = &limit->moved;
    }
}

bool time_limit_is_put_off(struct time_limit *limit)
{
    if (!may_stand()) {
        if (process.active && arena_excess_ns(process.arena, system_nanoseconds()))
            log_fact(FACT_TIME_RAN_OUT);
        return false;
    }
    uint64_t lost = lost_by(system_nanoseconds());
    if (lost <= limit->lost_ns || !limit->asked)
        return false;
    limit->moved = limit->absolute ? later(*limit->asked, lost + RETRY_NS)
                                   : later((struct timespec){0}, lost - limit->lost_ns + RETRY_NS);
    limit->given = &limit->moved;
    limit->lost_ns = lost;
    return true;
}

/* All clocks are read off the monotonic one, so that none steps back while they stand. */
static void set_back(clockid_t clock, struct timespec *time)
{
    static _Atomic uint64_t leads[CLOCK_TAI + 1];
    if (clock < 0 || clock > CLOCK_TAI || clock == CLOCK_PROCESS_CPUTIME_ID ||
        clock == CLOCK_THREAD_CPUTIME_ID)
        return;
    uint64_t now = system_nanoseconds(), lost = lost_by(now), unknown = 0;
    if (!lost)
        return;
    uint64_t reading = (uint64_t)time->tv_sec * SECOND_NS + (uint64_t)time->tv_nsec;
    atomic_compare_exchange_strong(&leads[clock], &unknown, reading - now);
    *time = later((struct timespec){0},
                  raise_to(&process.arena->state.clock_ns, now - lost) + leads[clock]);
}

WRAPPER(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    int result = REAL(clock_gettime)(clock, time);
    if (may_stand() && result == 0)
        set_back(clock, time);
    return result;
}

WRAPPER(int, gettimeofday, struct timeval *time, void *zone)
{
    int result = REAL(gettimeofday)(time, zone);
    if (may_stand() && result == 0 && time) {
        struct timespec fine = {time->tv_sec, time->tv_usec * 1000};
        set_back(CLOCK_REALTIME, &fine);
        *time = (struct timeval){fine.tv_sec, fine.tv_nsec / 1000};
    }
    return result;
}

WRAPPER(int, clock_nanosleep, clockid_t clock, int flags, const struct timespec *length,
        struct timespec *left)
{
    return WITHIN_LIMIT(length, flags & TIMER_ABSTIME,
                        REAL(clock_nanosleep)(clock, flags, limit.given, left), result == 0);
}

WRAPPER(int, nanosleep, const struct timespec *length, struct timespec *left)
{
    return WITHIN_LIMIT(length, false, REAL(nanosleep)(limit.given, left), result == 0);
}

/* The calls below take no timespec. This stands for their own length, in the first attempt. */
static const struct timespec own_length;

static int sleep_on(const struct timespec *length)
{
    SYSTEM(nanosleep, length, NULL);
    return 0;
}

#define SLEEPS(type, name)                                                                         \
    WRAPPER(type, name, unsigned length)                                                           \
    {                                                                                              \
        return WITHIN_LIMIT(&own_length, false,                                                    \
                            limit.given == &own_length ? REAL(name)(length)                        \
                                                       : (type)sleep_on(limit.given),              \
                            result == 0);                                                          \
    }

SLEEPS(int, usleep)
SLEEPS(unsigned, sleep)

static int in_milliseconds(const struct timespec *length, int own)
{
    return length == &own_length ? own
                                 : (int)(length->tv_sec * 1000 + length->tv_nsec / MILLISECOND_NS);
}

WRAPPER(int, poll, struct pollfd *polled, nfds_t count, int milliseconds)
{
    return WITHIN_LIMIT(&own_length, false,
                        REAL(poll)(polled, count, in_milliseconds(limit.given, milliseconds)),
                        result == 0 && milliseconds > 0);
}
