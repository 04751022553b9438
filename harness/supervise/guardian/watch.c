/* Looking at a running trial through /proc, which disturbs nothing. */
#include "harness/supervise/guardian/guardian.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const double STACKS_PATIENCE = 2;

static bool is_asleep(char state)
{
    return state == 'S' || state == 'Z';
}

/* Most looks find a busy thread, and most often the same one. NULL if there is one. */
static struct task *list_if_asleep(pid_t server)
{
    static struct task last_busy;
    if (last_busy.pid && task_state(last_busy) == 'R')
        return NULL;
    struct task *tasks = tree_list(server);
    EACH (task, tasks) {
        if (!is_asleep(task_state(*task))) {
            last_busy = *task;
            arrfree(tasks);
            break;
        }
    }
    return tasks;
}

bool watch_is_asleep(pid_t server)
{
    struct task *tasks = list_if_asleep(server);
    bool asleep = tasks;
    arrfree(tasks);
    return asleep;
}

static const struct thread_record *record_of(const struct arena *arena, struct task task)
{
    for (uint32_t i = arena_thread_count(arena); i--;)
        if (arena->threads[i].tid == task.tid)
            return &arena->threads[i];
    return NULL;
}

void watch_hand_over_if_quiet(struct arena *arena, pid_t server)
{
    uint32_t ticket = arena->state.wakes;
    struct thread_record *next = arena_next_in_turn(arena);
    struct task *tasks = next ? list_if_asleep(server) : NULL;
    if (!tasks)
        return;
    bool sleepers = false, has_woken = false;
    EACH (task, tasks) {
        const struct thread_record *record = record_of(arena, *task);
        if (sleepers || (record && record->state == THREAD_PAUSED) ||
            task_wait(*task) != WAIT_UNKNOWN)
            continue;
        char state = task_state(*task);
        sleepers = state == 'S';
        has_woken |= !is_asleep(state); /* its sleep ended after it was listed */
    }
    arrfree(tasks);
    if (has_woken)
        return;
    bool too_long = sleepers && arena_excess_ns(arena, (uint64_t)(clock_seconds() * 1e9));
    if (too_long)
        arena->state.facts |= FACT_TIME_RAN_OUT;
    /* The kernel's own timers cannot be made to stand still, so then the hold ends instead. */
    bool patient = next->patient && !(too_long && (arena->orders.flags & ORDER_CLOCK_STANDS));
    if ((sleepers && patient) || ticket != arena->state.wakes ||
        next != arena_next_in_turn(arena) || !thread_record_unpause(next))
        return;
    arena->state.wakes++;
    if (sleepers)
        arena->state.facts |= FACT_SLEEPER_MISSED;
    syscall(SYS_futex, &next->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void watch_for_unseen_threads(struct arena *arena, pid_t server)
{
    struct task *tasks = arena->state.facts & FACT_THREADS ? NULL : tree_list(server);
    /* The kernel's own workers run none of the program's code. */
    EACH (task, tasks)
        if (task->tid != task->pid && strncmp(task_read(*task, "comm"), "iou-", 4) != 0 &&
            *task_read(*task, "comm"))
            arena->state.facts |= FACT_UNSEEN_THREADS;
    arrfree(tasks);
}

struct stillness watch_stillness(struct arena *arena, pid_t server, bool awaited)
{
    struct task *tasks = list_if_asleep(server);
    uint64_t signature = 0;
    bool endless = awaited && tasks, way_out = false;
    struct stillness stillness = {.asleep = tasks != NULL};
    for (long i = 0; i < arrlen(tasks) && !way_out; i++) {
        struct task task = tasks[i];
        if (task_state(task) == 'Z') {
            stillness.has_zombies = true;
            continue;
        }
        enum wait wait = task_wait(task);
        if (!*task_read(task, "syscall") && task_state(task) == 'S')
            arena->state.facts |= FACT_WAITS_HIDDEN;
        endless |= wait == WAIT_ENDLESS;
        way_out = wait == WAIT_UNKNOWN ||
                  task_expects_timer(task, arena,
                                     task.pid == arena->state.top_pid ||
                                         (!arena->state.top_pid && task.pid == tasks[0].pid));
        uint64_t turns = task_turns(task);
        way_out |= !turns;
        signature = hash_mix(signature + (uint64_t)task.tid, turns);
    }
    way_out = way_out || (endless && tasks_wait_for_outsider(tasks, arena));
    arrfree(tasks);
    stillness.deadlock = endless && !way_out ? signature | 1 : 0;
    return stillness;
}

bool watch_has_runtime(const struct arena *arena, pid_t pid)
{
    for (uint32_t i = 0, count = arena_thread_count(arena); i < count; i++)
        if (arena->threads[i].pid == pid && arena->threads[i].tid)
            return true;
    return false;
}

static bool takes_trap(struct task task)
{
    const char *status = task_read(task, "status");
    const char *blocked = strstr(status, "SigBlk:"), *caught = strstr(status, "SigCgt:");
    uint64_t trap = UINT64_C(1) << (SIGTRAP - 1);
    return blocked && caught && !strstr(status, "State:\tZ") && !strstr(status, "State:\tT") &&
           (strtoull(caught + 7, NULL, 16) & ~strtoull(blocked + 7, NULL, 16) & trap);
}

void watch_collect_stacks(struct arena *arena, pid_t server, pid_t group)
{
    struct task *tasks = tree_list(server);
    uint32_t asked = 0;
    arena->state.stacks_logged = 0;
    arena->state.stacks_wanted = 1;
    EACH (task, tasks)
        if ((!group || getpgid(task->pid) == group) && watch_has_runtime(arena, task->pid) &&
            takes_trap(*task) && task_wait(*task) != WAIT_SIGNAL)
            asked += tgkill(task->pid, task->tid, SIGTRAP) == 0;
    arrfree(tasks);
    double deadline = clock_seconds() + STACKS_PATIENCE;
    while (arena->state.stacks_logged < asked && clock_seconds() < deadline)
        usleep(50);
}
