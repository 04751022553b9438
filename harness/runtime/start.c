/* The life of a process: loading, the start of a trial, the first thread, and exit. */
#include "harness/runtime/runtime.h"

#include <sys/prctl.h>

struct process process;
_Thread_local struct thread self;

static main_function *program_main;

/* Every sanitizer's runtime exports this. */
extern void __sanitizer_set_report_path(const char *path)
    __attribute__((weak, visibility("default")));

bool runtime_is_sanitized(void)
{
    return __sanitizer_set_report_path != NULL;
}

/* UBSan calls this with each report, also when it came in later with a library. */
WRAPPER(void, __ubsan_on_report, void)
{
    if (process.arena)
        log_fact(FACT_SANITIZER);
}

bool runtime_in_borrowed_memory(void)
{
    return system_pid() != process.pid;
}

void runtime_begin_trial(void)
{
    OWN_WORK;
    /* The start-up that all trials of a late server share follows no one trial's plan. */
    process.orders =
        process.arena->orders.flags & (process.may_serve ? ~(uint32_t)ORDER_POISON : ~0u);
    process.pid = system_pid();
    log_fact(FACT_LOADED | (runtime_is_sanitized() ? FACT_SANITIZER : 0));
    crash_admit_debugger();
    threads_begin_trial();
    points_begin_trial();
    modules_begin_trial();
    if (process.orders & ORDER_DETAIL)
        modules_activate();
}

void runtime_become_concurrent(void)
{
    if (process.concurrent || process.confined)
        return;
    process.concurrent = true;
    uint64_t never = 0;
    atomic_compare_exchange_strong(&process.arena->state.concurrent_since_ns, &never,
                                   system_nanoseconds());
    process.orders = process.arena->orders.flags;
    process.active = process.arena->orders.pauses || (process.orders & ORDER_TRACE);
    if (process.active) {
        process.watched_calls = ~0u;
        tracing_begin();
        mappings_log();
    }
    if (process.active || (process.orders & ORDER_MODULES))
        modules_activate();
}

/* Alone in its memory, a program can race with the others only through files. */
static void join_other_programs(void)
{
    OWN_WORK;
    process.was_started = true;
    if (process.arena->orders.pauses || (process.orders & ORDER_TRACE))
        process.watched_calls = 1u << CALL_FILE_READ | 1u << CALL_FILE_WRITE | 1u << CALL_FILE_LOCK;
    if (process.watched_calls || (process.orders & ORDER_MODULES))
        modules_activate();
}

void runtime_stand_down(void)
{
    if (!process.arena || process.confined)
        return;
    probes_retire(FACT_RETIRED);
    log_fact(FACT_CONFINED);
    process.confined = process.tainted = true;
    process.active = false;
    process.watched_calls = 0;
    process.orders &= ORDER_POISON | ORDER_REUSE | ORDER_KEEP_FREED;
}

static void before_exit_handlers(int status)
{
    if (!process.arena || runtime_in_borrowed_memory())
        return;
    if (status && (process.orders & ORDER_PARK) && process.pid == process.arena->state.top_pid)
        crash_park();
    point_of_life(SITE_EXIT, false);
    tracing_log_totals();
    /* These can conflict with nothing now, and GoogleTest has a destructor for each test. */
    if ((process.orders & (ORDER_TRACE | ORDER_DETAIL)) == ORDER_TRACE &&
        threads_are_all_joined()) {
        process.orders &= ~(uint32_t)ORDER_TRACE;
        probes_retire(FACT_NONE);
    }
}

static void after_exit_handlers(void *unused)
{
    (void)unused;
    if (runtime_in_borrowed_memory())
        return;
    point_of_life(SITE_EXIT, true);
    heap_check_quarantine();
    if (process.concurrent && (process.orders & ORDER_MODULES) && (process.orders & ORDER_PATCHING))
        modules_log_pages();
    crash_wait_for_report();
}

static int run_main(int argc, char **argv, char **envp)
{
    int status = program_main(argc, argv, envp);
    before_exit_handlers(status);
    return status;
}

/* libc's own call to exit, when main returns, passes no wrapper. */
WRAPPER(int, __libc_start_main, main_function *entry, int argc, char **argv, void *init, void *fini,
        void *loader_fini, void *stack_end)
{
    program_main = entry;
    return REAL(__libc_start_main)(run_main, argc, argv, init, fini, loader_fini, stack_end);
}

WRAPPER(void, exit, int status)
{
    before_exit_handlers(status);
    REAL(exit)(status);
}

static struct arena *map_arena(const char *path)
{
    long file = path ? SYSTEM(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    long address = -1;
    if (SYSTEM(lseek, file, 0, SEEK_END) == sizeof(struct arena))
        address =
            SYSTEM(mmap, 0, sizeof(struct arena), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    SYSTEM(close, file);
    return address < 0 ? NULL : (struct arena *)address;
}

/* Runs before every other constructor, libc's too, so `environ` is not set yet. */
__attribute__((constructor)) static void load(int argc, char **argv, char **environment)
{
    static bool loaded;
    (void)argc, (void)argv;
    if (loaded)
        return;
    loaded = true;
    real_resolve();
    struct arena *arena = map_arena(environment_arrive(environment));
    if (!arena)
        return;
    process.arena = arena;
    process.pid = system_pid();
    signals_install();
    OWN_WORK;
    layout_prepare();
    heap_prepare();
    threads_prepare();
    /* Registered first, so it runs last. A sanitizer linked into the program is not ready yet. */
    REAL(__cxa_atexit)(after_exit_handlers, NULL, NULL);

    /* A service never ends by itself, so it must not outlive a guardian that is killed. */
    if (arena->state.top_pid == TOP_IS_TO_COME && SYSTEM(getppid) == arena->orders.guardian)
        SYSTEM(prctl, PR_SET_PDEATHSIG, SIGKILL);
    int32_t nobody = 0;
    bool first = SYSTEM(getppid) == arena->orders.guardian &&
                 atomic_compare_exchange_strong(&arena->state.top_pid, &nobody, process.pid);
    bool top = arena->state.top_pid == process.pid;
    if (top && arena->orders.serve == LAUNCH_EARLY_FORK)
        server_run(LAUNCH_EARLY_FORK);
    process.may_serve = top && arena->orders.serve == LAUNCH_LATE_FORK;
    runtime_begin_trial();
    if (!first)
        log_event(EVENT_ARRIVAL, (struct event){.exec.pid = process.pid});
    if (!top)
        join_other_programs();
}

#if !__GLIBC_PREREQ(2, 34)
/*
 * Only one library can be initialised first, and before glibc 2.34 libpthread takes that place. But
 * each other library calls this profiling hook ahead of its constructors, if anyone defines it.
 */
WRAPPER(void, __gmon_start__, void)
{
    if (environ)
        load(0, NULL, environ);
}
#endif
