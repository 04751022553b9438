/*
 * bug: work stealing: a thief undoes its claim after the unlock, so the next thief skips a task
 * functions: deque_steal
 * object: head
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <sched.h>
#include <stdatomic.h>

enum { TASKS = 4, NO_TASK = -1 };

/* The owner works at the tail, mostly without the lock. Thieves take from the head, under it. */
static int slots[TASKS];
static atomic_int head, tail;
static pthread_mutex_t thief_lock = PTHREAD_MUTEX_INITIALIZER;

static atomic_int times_run[TASKS], finished;

static void deque_push(int task)
{
    slots[tail] = task;
    tail++;
}

static int take_tail(void)
{
    int last = --tail;
    if (head <= last)
        return slots[last];
    tail++;
    return NO_TASK;
}

static int deque_pop(void)
{
    int task = take_tail();
    if (task == NO_TASK) {
        pthread_mutex_lock(&thief_lock);
        task = take_tail();
        pthread_mutex_unlock(&thief_lock);
    }
    return task;
}

static int deque_steal(void)
{
    pthread_mutex_lock(&thief_lock);
    int first = head++; /* cause: A */
    if (first >= tail) {
#ifdef FIXED
        head--;
        pthread_mutex_unlock(&thief_lock);
#else
        pthread_mutex_unlock(&thief_lock);
        head--; /* cause: B */
#endif
        return NO_TASK;
    }
    int task = slots[first];
    pthread_mutex_unlock(&thief_lock);
    return task;
}

static void run_task(int task)
{
    CHECK(times_run[task]++ == 0);
    other_work(20);
    finished++;
}

/* Another worker, which looks here once when it has run out of its own tasks. */
static void *help_out(void *own_work)
{
    other_work((long)own_work);
    int task = deque_steal();
    if (task != NO_TASK)
        run_task(task);
    return NULL;
}

int main(void)
{
    pthread_t early = start_thread(help_out, (void *)20);
    pthread_t late = start_thread(help_out, (void *)350);
    other_work(400);
    for (int task = 0; task < TASKS; task++)
        deque_push(task);
    while (finished < TASKS) {
        int task = deque_pop();
        if (task == NO_TASK)
            sched_yield();
        else
            run_task(task);
    }
    join_thread(early);
    join_thread(late);
    CHECK(head == tail);
}
