/* When to look at the running trial, and what to do about a quiet, a deadlock or a timeout. */
#include "harness/supervise/guardian/trial.h"

#include "harness/common/clock.h"

#include <math.h>
#include <sys/timerfd.h>

static const double QUIET_LOOK = 150e-6, FIRST_DEADLOCK_LOOK = 2e-3, LONGEST_LOOK = 50e-3;
/* A parent hears of a child's death a moment after /proc shows it. */
static const double DEADLOCK_LASTS = 2e-3, DEADLOCK_WITH_ZOMBIES_LASTS = 50e-3;
/* Traps may not use up a trial's time, however slow they are on this machine. */
static const double TRAP_ALLOWANCE = 30e-6;
/* So long between two looks means that the job was suspended, or the machine was. */
static const double SUSPENSION = 1;

/* Listing every connection walks a large table, so it waits until a trial has slept for so long. */
static const double IDLE_BEFORE_SOCKETS = 0.05;
/* A test that listens is seldom idle for so long, and a false guess only prints some advice. */
static const double IDLE_OF_A_SERVER = 2;

static struct sightings {
    double last_look, last_deadlock_look, next_deadlock_look, deadlock_since;
    double idle_at_listening_look;
    uint64_t deadlock;
} seen;

static void look_in(double seconds)
{
    struct itimerspec when = {.it_value = {0, (long)(seconds * 1e9)}};
    timerfd_settime(guardian.timer, 0, &when, NULL);
}

void look_afresh(void)
{
    seen = (struct sightings){.last_look = trial.began,
                              .last_deadlock_look = trial.began,
                              .next_deadlock_look = trial.began + FIRST_DEADLOCK_LOOK};
    guardian.capture->looks_like_server = false;
    look_in(trial.request.has_pauses ? 2 * QUIET_LOOK : FIRST_DEADLOCK_LOOK);
}

void look_soon(void)
{
    seen.deadlock = 0;
    look_in(QUIET_LOOK);
}

static bool is_deadlocked(double now)
{
    if (now < seen.next_deadlock_look)
        return false;
    if (guardian.arena->orders.flags & ORDER_FORKS_COUNT)
        watch_for_unseen_threads(guardian.arena, server.pid);
    /* Nobody outside knows the ports, so a wait on one is a wait for the trial itself. */
    if (services_count() && trial.reply.idle_seconds > IDLE_BEFORE_SOCKETS)
        waits_set_inner_sockets(ports_list_quiet_sockets());
    struct stillness stillness = watch_stillness(guardian.arena, server.pid, services_awaited());
    waits_set_inner_sockets(NULL);
    uint64_t deadlock = stillness.deadlock;
    if (stillness.asleep)
        trial.reply.idle_seconds += now - seen.last_deadlock_look;
    guardian.capture->idle_seconds = trial.reply.idle_seconds;
    seen.last_deadlock_look = now;
    if (deadlock != seen.deadlock)
        seen.deadlock_since = clock_seconds();
    seen.deadlock = deadlock;
    seen.next_deadlock_look =
        now + (deadlock ? DEADLOCK_LASTS : fmin(1e-3 + (now - trial.began) / 8, LONGEST_LOOK));
    return deadlock && now - seen.deadlock_since >=
                           (stillness.has_zombies ? DEADLOCK_WITH_ZOMBIES_LASTS : DEADLOCK_LASTS);
}

static bool is_overdue(double now)
{
    const struct trial_state *state = &guardian.arena->state;
    double allowance = fmin(state->traps * TRAP_ALLOWANCE, 10 * trial.request.pause_budget);
    if (state->facts & FACT_PAUSED)
        allowance += trial.request.pause_budget;
    return now - trial.began > trial.request.timeout + allowance;
}

static void look_for_server(void)
{
    if (services_count() ||
        trial.reply.idle_seconds - seen.idle_at_listening_look < IDLE_OF_A_SERVER)
        return;
    seen.idle_at_listening_look = trial.reply.idle_seconds;
    guardian.capture->looks_like_server = trial_is_listening(server.pid);
}

void look(void)
{
    trial_take_signals(); /* after a stall, an exit that came in time must win */
    if (!trial.running)
        return;
    double now = clock_seconds();
    if (now - seen.last_look > SUSPENSION)
        trial.request.timeout += now - seen.last_look;
    seen.last_look = now;
    look_for_server();
    bool paused = trial.request.has_pauses && arena_next_in_turn(guardian.arena);
    /* Seen first, so that a quiet which only awaits the services' next step ends no pause. */
    bool may_be_quiet = !services_count() || (paused && watch_is_asleep(0));
    if (trial.request.park && guardian.arena->state.parked_pid) {
        trial_finish(ENDED_PARKED, 0);
    } else if (guardian.arena->state.facts & FACT_WANTS_NAME) {
        trial_finish(ENDED_CANCELLED, 0);
    } else if (services_count() && !trial_follow(services_look())) {
        return; /* what we have just set going is no quiet, and no deadlock */
    } else if (!paused && is_deadlocked(now)) {
        trial_finish(ENDED_DEADLOCKED, 0);
    } else if (is_overdue(now)) {
        trial_finish(ENDED_TIMED_OUT, 0);
    } else if (trial.request.has_pauses) {
        if (may_be_quiet)
            watch_hand_over_if_quiet(guardian.arena, server.pid);
        /* Looking may take a fifth of the time at most, and slows down as a pause goes on. */
        double waited = paused ? now - (double)guardian.arena->state.paused_since_ns * 1e-9 : 0;
        look_in(fmin(fmax(fmax(QUIET_LOOK, waited / 8), 4 * (clock_seconds() - now)), 5e-3));
    } else {
        look_in(fmin(fmax(seen.next_deadlock_look - now, QUIET_LOOK), services_next_look()));
    }
}
