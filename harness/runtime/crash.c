/* Recording a fatal signal or a hang. Runs in signal handlers, and blocks every signal. */
#include "harness/runtime/runtime.h"

/* Private to glibc: the text of a failed assertion or heap check. */
extern struct {
    unsigned size;
    char text[];
} * __abort_msg __attribute__((weak, visibility("default")));

static _Atomic int crashing_pid;

void crash_wait_for_report(void)
{
    /* Without us the process would be dead by now, so it must not get to exit. */
    if (crashing_pid == process.pid)
        system_sleep_forever();
}

/* Yama lets only ancestors attach. A process that hangs runs no code of ours, so it asks early. */
void crash_admit_debugger(void)
{
    if ((process.orders & ORDER_PARK) && !process.confined)
        SYSTEM(prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

/* A collector on a socket heeds no limit. A program that raised the guardian's wants its core. */
static void forbid_core(void)
{
    struct rlimit cores = {0};
    if (process.confined || runtime_in_borrowed_memory())
        return;
    SYSTEM(prlimit64, 0, RLIMIT_CORE, NULL, &cores);
    if (cores.rlim_cur <= 1)
        SYSTEM(prctl, PR_SET_DUMPABLE, 0);
}

void crash_park(void)
{
    probes_retire(0);
    process.arena->state.parked_pid = system_pid();
    SYSTEM(tgkill, system_pid(), system_tid(), SIGSTOP);
}

static void log_crash(int number, const siginfo_t *info, ucontext_t *context, int pid)
{
    bool fault = info->si_code > 0;
    uintptr_t pc = machine_pc(context);
    /* The event goes first, so that it is there even if unwinding kills us. */
    uint32_t stack = log_reserve(STACK_DEPTH);
    log_fact(FACT_CRASHED);
    log_event(EVENT_CRASH, (struct event){.blob = stack,
                                          .crash = {.pc = pc,
                                                    .address = fault ? (uintptr_t)info->si_addr : 0,
                                                    .signal = number,
                                                    .pid = pid,
                                                    .is_fault = fault}});
    uint64_t registers[MACHINE_REGISTERS];
    machine_registers(context, registers);
    log_event(EVENT_REGISTERS, (struct event){.blob = log_words(registers, MACHINE_REGISTERS)});
    if (number == SIGABRT && &__abort_msg && __abort_msg)
        log_event(EVENT_MESSAGE, (struct event){.blob = log_text("", __abort_msg->text)});
    modules_log();
    if (!stack)
        return;
    static mcontext_t at_fault;
    at_fault = context->uc_mcontext;
    if (fault && number == SIGSEGV && (uintptr_t)info->si_addr == pc)
        machine_abandon_call(context);
    stack_capture(&process.arena->blobs[stack], STACK_DEPTH + 1, context);
    context->uc_mcontext = at_fault;
}

static bool is_stack_overflow(const siginfo_t *info, const ucontext_t *context)
{
    uintptr_t lowest = machine_stack_pointer(context) - PAGE_BYTES;
    return info->si_signo == SIGSEGV && (uintptr_t)info->si_addr - lowest < 2 * PAGE_BYTES;
}

/* A stack that the program has used up may run out in any function, ours too. */
bool crash_is_own(int number, const siginfo_t *info, const ucontext_t *context)
{
    if (!self.in_own_work || number == SIGTRAP)
        return false;
    if (info->si_code > 0)
        return (SIGNAL_BIT(number) & (FAULT_SIGNALS | SIGNAL_BIT(SIGSYS))) &&
               !is_stack_overflow(info, context);
    /* The unwinder aborts on tables that it cannot follow. A paused thread was sent the signal. */
    return number == SIGABRT && info->si_code == SI_TKILL &&
           !(self.record && self.record->state == THREAD_PAUSED);
}

void crash_report(int number, siginfo_t *info, ucontext_t *context)
{
    system_mask(SIG_SETMASK, ALL_SIGNALS);
    int pid = system_pid();
    if (atomic_exchange(&crashing_pid, pid) == pid)
        system_sleep_forever();
    bool own = crash_is_own(number, info, context);
    if (own)
        log_fact(FACT_OWN_FAULT);
    else if ((number == SIGTRAP || number == SIGSEGV) && probes_may_explain(info, context))
        log_fact(FACT_TRAP_ASTRAY);
    else
        log_crash(number, info, context, pid);
    signals_restore_default(number);
    if (!own && (process.orders & ORDER_PARK)) /* we may hold the lock that parking needs */
        crash_park();
    else
        forbid_core();
    /* Delivered as we return, in the context that it came from. */
    if (SYSTEM(rt_tgsigqueueinfo, pid, system_tid(), number, info) != 0)
        SYSTEM(tgkill, pid, system_tid(), number);
}

static int lock_owner(void)
{
    if (self.waiting_in == CALL_LOCK)
        return ((const pthread_mutex_t *)self.waiting_for)->__data.__owner;
    if (self.waiting_in == CALL_READ_LOCK || self.waiting_in == CALL_WRITE_LOCK)
        return ((const pthread_rwlock_t *)self.waiting_for)->__data.__cur_writer;
    return 0;
}

void crash_report_stuck(const ucontext_t *context)
{
    static _Atomic int first;
    system_mask(SIG_SETMASK, ALL_SIGNALS);
    if (atomic_exchange(&first, process.pid) != process.pid)
        modules_log();
    log_event(EVENT_STUCK,
              (struct event){.blob = log_stack(context),
                             .stuck = {.object = self.waiting_in ? self.waiting_for : 0,
                                       .owner = lock_owner(),
                                       .call = self.waiting_in}});
    process.arena->state.stacks_logged++;
    system_sleep_forever();
}
