/* Threads and forked children: naming them, placing them, and seeing them start and end. */
#include "harness/runtime/runtime.h"

#include <errno.h>
#include <sched.h>

/* Threads past the table's end share its last record, and are never paused. */
enum { OVERFLOW_RECORD = ARENA_THREADS - 1 };

struct start {
    void *(*routine)(void *);
    void *argument;
    uint32_t position;
    uint64_t hidden;
};

static struct start starts[ARENA_THREADS];
static uint16_t image;
static pthread_key_t end_key;
static _Thread_local struct thread_record *forking;

static _Atomic uint32_t positions, alive; /* threads that this process started: ever, and now */
static _Atomic uint32_t joined;
static cpu_set_t allowed_cpus;

static void name_child(struct thread_name *name, const char *parent, char letter, uint32_t number)
{
    char text[2 * THREAD_NAME_BYTES], *end = text + sizeof text, *at = digits_before(end, number);
    if (letter)
        *--at = letter;
    if (parent && parent[0] != '0') {
        *--at = '.';
        for (size_t length = strlen(parent) % THREAD_NAME_BYTES; length;)
            *--at = parent[--length];
    }
    /* A long chain of creators keeps its most telling end. */
    if (end - at >= THREAD_NAME_BYTES)
        at = end - (THREAD_NAME_BYTES - 1);
    *name = (struct thread_name){0};
    memcpy(name->text, at, (size_t)(end - at));
}

/* `letter` is 'f' for a forked process, 'p' for a spawned one, and 0 for a thread. */
static struct thread_record *new_record(struct thread_record *parent, char letter, uint32_t number)
{
    struct thread_record *records = process.arena->threads;
    uint32_t index = process.arena->state.threads++;
    struct thread_record *record = &records[index < OVERFLOW_RECORD ? index : OVERFLOW_RECORD];
    if (index >= OVERFLOW_RECORD)
        log_fact(FACT_THREADS_FULL);
    *record = (struct thread_record){
        .pid = process.pid,
        .image = image,
        .parent = (uint16_t)((parent ? parent : record) - records),
        .forked = letter != 0,
        .born_at = tracing_synchronise(),
    };
    name_child(&record->name, parent ? parent->name.text : NULL, letter, number);
    record->state = THREAD_RUNNING;
    return record;
}

static void take_record(struct thread_record *record)
{
    record->pid = process.pid;
    record->tid = system_tid();
    record->handle = (uint64_t)pthread_self();
    self.record = record;
}

static void begin_forking(void)
{
    if (process.orders & ORDER_FORKS_COUNT) {
        process.may_serve = false;
        runtime_become_concurrent();
    }
}

/* Until its pid is known, the record of a spawned program has that of its parent, negated. */
struct thread_record *threads_note_spawn(pid_t child)
{
    if (!process.arena || (child && self.spawned && self.spawned->pid == child))
        return NULL;
    /* Two programs at once can race as a parent and its fork can. */
    if (self.programs_running++) {
        log_fact(FACT_FORKS);
        begin_forking();
    }
    self.spawned = new_record(thread_self(), 'p', ++self.programs_made);
    self.spawned->state = THREAD_GONE;
    self.spawned->pid = child ?: -process.pid;
    return self.spawned;
}

pid_t threads_end_spawn(struct thread_record *record, pid_t child)
{
    int32_t pid = -process.pid;
    return !record || atomic_compare_exchange_strong(&record->pid, &pid, child) ? child : pid;
}

/* The record that this process had before it ran exec, or NULL. */
static struct thread_record *find_former_self(void)
{
    struct thread_record *records = process.arena->threads;
    uint32_t count = arena_thread_count(process.arena);
    for (uint32_t i = count; i--;)
        if (records[i].pid == process.pid && (records[i].forked || records[i].image == i))
            return &records[i];
    for (uint32_t i = 0, waiting = -(uint32_t)SYSTEM(getppid); i < count; i++)
        if (atomic_compare_exchange_strong(&records[i].pid, &(int32_t){(int32_t)waiting},
                                           process.pid))
            return &records[i];
    return NULL;
}

static void inherit_name(const struct thread_record *former)
{
    const struct thread_record *first = &process.arena->threads[former->image % ARENA_THREADS];
    char text[2 * THREAD_NAME_BYTES];
    struct text name = {.bytes = text};
    write_bytes(&name, first->process.text, strlen(first->process.text) % THREAD_NAME_BYTES);
    if (former != first) {
        write_text(&name, name.length ? "." : "");
        write_bytes(&name, former->name.text, strlen(former->name.text) % THREAD_NAME_BYTES);
    }
    size_t kept = name.length < THREAD_NAME_BYTES ? name.length : THREAD_NAME_BYTES - 1;
    memcpy(self.record->process.text, text + name.length - kept, kept);
}

void threads_begin_trial(void)
{
    const struct thread_record *former = process.arena->state.threads ? find_former_self() : NULL;
    take_record(new_record(NULL, 0, 0));
    self.record->image = image = thread_index();
    if (former) {
        self.record->parent = (uint16_t)(former - process.arena->threads);
        inherit_name(former);
    }
}

/* Threads that libc starts, such as a timer's, are first seen when they reach the runtime. */
struct thread_record *thread_self(void)
{
    if (!self.record) {
        take_record(new_record(NULL, 0, 0));
        self.record->name.text[0] = '?';
    }
    return self.record;
}

uint16_t thread_index(void)
{
    return (uint16_t)(thread_self() - process.arena->threads);
}

static void pin(uint32_t position)
{
    uint32_t count = process.arena->orders.cpus;
    /* The command may have narrowed its own CPUs further, as `taskset` does. */
    for (uint32_t i = 0; i < count; i++) {
        unsigned cpu = process.arena->cpus[(position + i) % count];
        if (CPU_ISSET(cpu, &allowed_cpus)) {
            cpu_set_t only = {0};
            CPU_SET(cpu, &only);
            SYSTEM(sched_setaffinity, 0, sizeof only, &only);
            return;
        }
    }
}

/* Asks for a second round of destructors, to come after the program's own. */
static void on_thread_end(void *round)
{
    if (round == &end_key) {
        pthread_setspecific(end_key, &self);
        return;
    }
    alive--;
    scheduler_thread_ended();
    tracing_end_thread();
    signal_stack_release();
}

static void *run_thread(void *argument)
{
    struct thread_record *record = argument;
    struct start *slot = &starts[record - process.arena->threads], start = *slot;
    slot->argument = NULL; /* or a leak checker would find it here */
    self.hidden = start.hidden;
    atomic_signal_fence(memory_order_seq_cst); /* a thread with a record knows its mask */
    take_record(record);
    masks_adopt_thread();
    signal_stack_install();
    pin(start.position);
    pthread_setspecific(end_key, &end_key);
    point_of_life(SITE_THREAD_START, false);
    void *result = start.routine(start.argument);
    point_of_life(SITE_THREAD_END, false);
    return result;
}

static void before_first_thread(void)
{
    if (process.may_serve) {
        process.may_serve = false;
        server_run(LAUNCH_LATE_FORK);
        if (runtime_in_borrowed_memory())
            runtime_begin_trial();
    }
    log_fact(FACT_THREADS);
    process.threaded = true;
    runtime_become_concurrent();
    /* Not sooner: programs count their CPUs at start-up, and on one may start no threads. */
    if (process.arena->orders.cpus) {
        SYSTEM(sched_getaffinity, 0, sizeof allowed_cpus, &allowed_cpus);
        pin(0);
    }
}

static int create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                  void *argument, uintptr_t caller)
{
    if (positions == 0)
        before_first_thread();
    if ((process.arena->orders.flags & ~process.orders) & ORDER_TRACE) /* in an exit handler */
        log_fact(FACT_RETIRED);
    if (!alive)
        scheduler_begin_stall();
    point_before_call(CALL_CREATE, caller);
    struct thread_record *record = new_record(thread_self(), 0, ++self.threads_made);
    long index = record - process.arena->threads;
    if (index == OVERFLOW_RECORD) {
        probes_retire(FACT_THREADS_FULL);
        return REAL(pthread_create)(handle, attributes, routine, argument);
    }
    record->routine = (uintptr_t)routine;
    starts[index] = (struct start){routine, argument, ++positions, self.hidden};
    tracing_note_call(CALL_CREATE, caller, (uintptr_t)index, 0);
    record->born_at = tracing_synchronise();
    alive++;
    int result = REAL(pthread_create)(handle, attributes, run_thread, record);
    if (result != 0) {
        alive--;
        record->state = THREAD_GONE;
        log_fact(result == EAGAIN ? FACT_OUT_OF_TASKS : 0);
    }
    point_after_call(CALL_CREATE, caller);
    return result;
}

WRAPPER(int, pthread_create, pthread_t *handle, const pthread_attr_t *attributes,
        void *(*routine)(void *), void *argument)
{
    if (!process.arena)
        return REAL(pthread_create)(handle, attributes, routine, argument);
    return create(handle, attributes, routine, argument, CALLER);
}

/* In glibc a C11 thread is a POSIX one whose result is read back as an int. */
WRAPPER(int, thrd_create, thrd_t *handle, thrd_start_t routine, void *argument)
{
    if (!process.arena)
        return REAL(thrd_create)(handle, routine, argument);
    int result = create(handle, NULL, (void *(*)(void *))(void (*)(void))routine, argument, CALLER);
    return result == 0 ? thrd_success : result == ENOMEM ? thrd_nomem : thrd_error;
}

void threads_note_reaped(pid_t child)
{
    for (uint32_t i = 0; process.active && i < arena_thread_count(process.arena); i++)
        joined +=
            process.arena->threads[i].image == image && process.arena->threads[i].pid == child;
}

bool threads_are_all_joined(void)
{
    uint32_t others = 0; /* which counts forked children, and threads that libc started */
    for (uint32_t i = 0; i < arena_thread_count(process.arena); i++)
        others += process.arena->threads[i].image == image && i != thread_index();
    return joined && joined == others;
}

/* The newest, since handles are reused. A thread that has not started yet has none. */
static struct thread_record *find_thread(pthread_t handle)
{
    for (uint32_t i = arena_thread_count(process.arena); i--;) {
        struct thread_record *record = &process.arena->threads[i];
        if (record->handle == handle && record->pid == process.pid)
            return record;
    }
    return NULL;
}

static void before_join(pthread_t handle, uintptr_t caller)
{
    point_before_call(CALL_JOIN, caller);
    self.waiting_in = CALL_JOIN;
    self.waiting_for = handle;
    if (!process.active)
        return;
    uint32_t ticket = scheduler_ticket();
    const struct thread_record *target = find_thread(handle);
    if (!target || target->state != THREAD_GONE)
        scheduler_wait(handle, THREAD_WAITING, ticket);
}

static int after_join(pthread_t handle, uintptr_t caller, int result)
{
    scheduler_woken();
    joined += result == 0;
    struct thread_record *target = process.active ? find_thread(handle) : NULL;
    if (target && result == 0) {
        tracing_note_call(CALL_JOIN, caller, (uintptr_t)(target - process.arena->threads), 0);
        target->joiner = thread_index();
        target->joined_at = tracing_synchronise();
    }
    point_after_call(CALL_JOIN, caller);
    return result;
}

WRAPPER(int, pthread_join, pthread_t handle, void **value)
{
    before_join(handle, CALLER);
    return after_join(handle, CALLER, REAL(pthread_join)(handle, value));
}

WRAPPER(int, thrd_join, thrd_t handle, int *value)
{
    before_join(handle, CALLER);
    return after_join(handle, CALLER, REAL(thrd_join)(handle, value));
}

static void before_fork(void)
{
    log_fact(FACT_FORKS);
    forking = new_record(thread_self(), 'f', ++self.forks_made);
}

/* Runs in the child, before the program's own fork handlers. */
static void in_forked_child(void)
{
    process.pid = system_pid();
    process.may_serve = false;
    crash_admit_debugger();
    take_record(forking);
    self.threads_made = self.forks_made = self.programs_made = self.programs_running = 0;
    probes_after_fork();
    if (process.watched_calls) {
        points_after_fork();
        tracing_after_fork();
    }
    if (process.arena->orders.cpus && positions)
        SYSTEM(sched_setaffinity, 0, sizeof allowed_cpus, &allowed_cpus);
    positions = alive = joined = 0;
    point_of_life(SITE_THREAD_START, false);
}

WRAPPER(pid_t, fork, void)
{
    begin_forking();
    point_before_call(CALL_FORK, CALLER);
    tracing_note_call(CALL_FORK, CALLER, 0, 0);
    pid_t child = REAL(fork)();
    if (child < 0 && errno == EAGAIN && process.arena)
        log_fact(FACT_OUT_OF_TASKS);
    if (child > 0)
        point_after_call(CALL_FORK, CALLER);
    return child;
}

void threads_prepare(void)
{
    pthread_key_create(&end_key, on_thread_end);
    pthread_atfork(before_fork, NULL, in_forked_child);
}
