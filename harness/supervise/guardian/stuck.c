/*
 * Telling a service that is stuck from one that is slow, where timers bar the proof of a deadlock.
 * It is stuck if its main thread waits for the others, and all their timers have fired in vain.
 */
#include "harness/supervise/guardian/services.h"

#include "harness/common/memory.h"

#include <unistd.h>

static struct thread_mark {
    pid_t key;
    uint64_t value; /* as task_turns has it */
} * marks;

void stuck_mark(pid_t group)
{
    hmfree(marks);
    struct task *tasks = tree_list(0);
    EACH (task, tasks)
        if (getpgid(task->pid) == group)
            hmput(marks, task->tid, task_turns(*task));
    arrfree(tasks);
}

bool stuck_since_mark(pid_t group, const struct arena *arena)
{
    struct task *tasks = tree_list(0);
    bool main_waits = false, has_way_out = false;
    waits_set_inner_sockets(ports_list_quiet_sockets());
    EACH (task, tasks) {
        if (getpgid(task->pid) != group || task_state(*task) == 'Z')
            continue;
        const struct thread_mark *mark = hmgetp_null(marks, task->tid);
        bool has_run = !mark || mark->value != task_turns(*task);
        enum wait wait = task_wait(*task);
        if (task->tid == task->pid) {
            main_waits |= wait == WAIT_ENDLESS;
            has_way_out |=
                has_run || wait == WAIT_UNKNOWN || task_expects_timer(*task, arena, false);
        } else {
            has_way_out |= !mark || (wait == WAIT_UNKNOWN && !has_run);
        }
    }
    waits_set_inner_sockets(NULL);
    arrfree(tasks);
    return main_waits && !has_way_out;
}
