/*
 * Signal actions as the program sees them. The runtime needs SIGTRAP, and wants to hear of fatal
 * signals that the program leaves alone; the program's own actions work and read back as it set
 * them. Everything here is safe in a signal handler.
 */
#include "harness/runtime/runtime.h"

#include <errno.h>

/* libc's own, which no sanitizer intercepts. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

enum { NESTED_TRAP_BYTES = 12 << 10 };

static struct sigaction actions[NSIG];
static bool interrupts[NSIG]; /* as siginterrupt was told */

static bool is_fatal(int number)
{
    return SIGNAL_BIT(number) &
           (FAULT_SIGNALS | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP));
}

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static uint64_t *bits(sigset_t *set)
{
    return (uint64_t *)set;
}

void signals_restore_default(int number)
{
    __sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

/* A fault that the program or a sanitizer handles must kill when blocked, as it would have. */
uint64_t signals_to_hear(void)
{
    uint64_t signals = SIGNAL_BIT(SIGTRAP);
    for (int number = 1; number <= SIGSEGV && !runtime_is_sanitized(); number++)
        if (actions[number].sa_handler == SIG_DFL)
            signals |= SIGNAL_BIT(number) & FAULT_SIGNALS;
    return signals;
}

/* A signal that was sent while the program thinks it blocked is really blocked, and sent again. */
static bool stays_pending(int number, siginfo_t *info, ucontext_t *context)
{
    uint64_t bit = SIGNAL_BIT(number);
    uint64_t blocked = self.record ? masks_hidden(*bits(&context->uc_sigmask)) : signals_to_hear();
    /* Where we block every signal, those of faults are left open only to hear of our own. */
    bool shut_out = self.in_own_work && (*bits(&context->uc_sigmask) & SIGNAL_BIT(SIGTRAP));
    if (info->si_code > 0 || !((blocked | (shut_out ? FAULT_SIGNALS : 0)) & bit))
        return false;
    if (!self.record)
        self.put_off |= bit;
    if (number == SIGTRAP)
        probes_retire(FACT_RETIRED);
    system_mask(SIG_BLOCK, bit);
    *bits(&context->uc_sigmask) |= bit;
    if (info->si_code == SI_TKILL)
        SYSTEM(rt_tgsigqueueinfo, system_pid(), system_tid(), number, info);
    else
        SYSTEM(kill, system_pid(), number);
    return true;
}

/* Some faults give the address of the instruction. */
static void hide_probe(siginfo_t *info, ucontext_t *context, struct hidden_probe *hidden)
{
    bool names_pc = info->si_code > 0 && (uintptr_t)info->si_addr == machine_pc(context) &&
                    is_fatal(info->si_signo);
    overtaking_call_off();
    probes_hide(context, hidden);
    if (names_pc)
        info->si_addr = (void *)machine_pc(context);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    if (probes_handle_fault(info, context) || stays_pending(number, info, context))
        return;
    hide_probe(info, context, &(struct hidden_probe){0});
    crash_report(number, info, context);
}

static void call_handler(const struct sigaction *action, int number, siginfo_t *info,
                         ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp;
    if (room < stack->ss_size && room < NESTED_TRAP_BYTES)
        probes_retire(FACT_RETIRED);
    uint64_t hidden = self.hidden, by_handlers = self.hidden_by_handlers,
             beside = self.beside_hidden;
    uint64_t added = *bits((sigset_t *)&action->sa_mask) & SIGNAL_BIT(SIGTRAP) & ~hidden;
    self.hidden |= added;
    self.hidden_by_handlers |= added;
    bool was_own = own_work_set(false);
    action->sa_sigaction(number, info, context);
    own_work_set(was_own);
    self.hidden = hidden;
    self.hidden_by_handlers = by_handlers;
    self.beside_hidden = beside;
}

static void install_ours(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    *bits(&action.sa_mask) = number == SIGTRAP ? ALL_BUT_FAULTS : ALL_SIGNALS;
    __sigaction(number, &action, NULL);
}

static void on_program_signal(int number, siginfo_t *info, void *context)
{
    struct sigaction action = actions[number];
    if (info->si_code > 0 && crash_is_own(number, info, context)) {
        crash_report(number, info, context);
        return;
    }
    if (probes_handle_fault(info, context) || stays_pending(number, info, context))
        return;
    if (runtime_is_sanitized()) /* which may call handlers with everything blocked */
        system_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGTRAP));
    if ((action.sa_flags & SA_RESETHAND) && is_fatal(number) && !runtime_in_borrowed_memory()) {
        actions[number].sa_handler = SIG_DFL;
        install_ours(number, on_fatal_signal);
    }
    struct hidden_probe hidden;
    hide_probe(info, context, &hidden);
    if (is_function(&action))
        call_handler(&action, number, info, context);
    probes_go_on(context, &hidden);
}

/* Does for the program's own SIGTRAP what the kernel would have done. */
static void deliver_trap(siginfo_t *info, ucontext_t *context)
{
    struct sigaction action = actions[SIGTRAP];
    if (stays_pending(SIGTRAP, info, context))
        return;
    if (is_function(&action) && !(self.hidden & SIGNAL_BIT(SIGTRAP))) {
        if (action.sa_flags & SA_RESETHAND)
            actions[SIGTRAP].sa_handler = SIG_DFL;
        if (!(action.sa_flags & SA_NODEFER))
            *bits(&action.sa_mask) |= SIGNAL_BIT(SIGTRAP);
        /* The handler may step through code or compare addresses, and may never return. */
        probes_retire(FACT_RETIRED);
        system_mask(SIG_SETMASK, *bits(&context->uc_sigmask) | *bits(&action.sa_mask));
        bool was_own = own_work_set(false);
        action.sa_sigaction(SIGTRAP, info, context);
        own_work_set(was_own);
    } else if (info->si_code > 0 || action.sa_handler == SIG_DFL) {
        crash_report(SIGTRAP, info, context);
    }
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (probes_handle_trap(info, context))
        return;
    struct hidden_probe hidden;
    hide_probe(info, context, &hidden);
    if (info->si_code == SI_TKILL && process.arena->state.stacks_wanted)
        crash_report_stuck(context);
    deliver_trap(info, context);
    /* A thread that steps must not step through a probe. */
    if (info->si_code != TRAP_TRACE)
        probes_go_on(context, &hidden);
}

void signals_install(void)
{
    for (int number = 1; number <= SIGSYS; number++) {
        if (!is_fatal(number))
            continue;
        __sigaction(number, NULL, &actions[number]);
        if (number == SIGTRAP || actions[number].sa_handler == SIG_DFL)
            install_ours(number, number == SIGTRAP ? on_trap : on_fatal_signal);
    }
    masks_adopt_thread();
    signal_stack_install();
}

/* Turns what the kernel holds back into what the program set. */
static void disguise(struct sigaction *action, const struct sigaction *set)
{
    if (action->sa_sigaction == on_program_signal) {
        action->sa_sigaction = set->sa_sigaction;
        action->sa_flags = (action->sa_flags & ~SA_SIGINFO) | (set->sa_flags & SA_SIGINFO);
        *bits(&action->sa_mask) |= *bits((sigset_t *)&set->sa_mask) & SIGNAL_BIT(SIGTRAP);
    } else if (action->sa_sigaction == on_fatal_signal || action->sa_sigaction == on_trap) {
        *action = *set;
    }
}

/* A library opened with RTLD_DEEPBIND reaches libc's sigaction without passing ours. */
void signals_notice_unseen(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS};
    static sighandler_t noticed[NSIG];
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct sigaction set = actions[faults[i]], found;
        if (!is_function(&set) || __sigaction(faults[i], NULL, &found) != 0)
            continue;
        disguise(&found, &set);
        if (found.sa_handler == set.sa_handler || found.sa_handler == noticed[faults[i]])
            continue;
        noticed[faults[i]] = found.sa_handler;
        log_event(EVENT_HANDLER, (struct event){.handler = {.before = (uintptr_t)set.sa_handler,
                                                            .after = (uintptr_t)found.sa_handler,
                                                            .signal = faults[i],
                                                            .found_later = true}});
    }
}

/* Before the change, which another thread may die of at once. */
static void log_change(int number, const struct sigaction *wanted)
{
    struct sigaction found = {0};
    __sigaction(number, NULL, &found);
    disguise(&found, &actions[number]);
    log_event(EVENT_HANDLER, (struct event){.handler = {.before = (uintptr_t)found.sa_handler,
                                                        .after = (uintptr_t)wanted->sa_handler,
                                                        .signal = number},
                                            .blob = log_stack(NULL)});
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!process.arena || number < 1 || number >= NSIG)
        return REAL(sigaction)(number, action, old);
    struct sigaction before = actions[number], found = {0}, wanted = action ? *action : before;
    struct sigaction given = wanted;
    /* A child of vfork resets handlers before exec, but shares our table with its parent. */
    bool remembered = action && !runtime_in_borrowed_memory();
    if (remembered && is_fatal(number) && (process.orders & ORDER_DETAIL))
        log_change(number, &wanted);
    *bits(&given.sa_mask) &= ~SIGNAL_BIT(SIGTRAP);
    if (remembered && is_function(&wanted)) {
        actions[number] = wanted; /* first, as the signal may come at once */
        given.sa_sigaction = on_program_signal;
        given.sa_flags |= SA_SIGINFO;
    }
    int result = number == SIGTRAP ? __sigaction(number, NULL, &found)
                                   : REAL(sigaction)(number, action ? &given : NULL, &found);
    if (result != 0) {
        actions[number] = before;
        return result;
    }
    disguise(&found, &before);
    if (remembered && is_fatal(number)) {
        actions[number] = wanted;
        if (number != SIGTRAP && wanted.sa_handler == SIG_DFL)
            install_ours(number, on_fatal_signal);
    }
    if (old)
        *old = found;
    return 0;
}

WRAPPER(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    if (action) {
        point_before_call(CALL_SIGACTION, CALLER);
        tracing_note_call(CALL_SIGACTION, CALLER, (uintptr_t)number, 0);
    }
    int result = set_action(number, action, old);
    if (action)
        point_after_call(CALL_SIGACTION, CALLER);
    return result;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    if (handler == SIG_ERR || number < 1 || number >= NSIG) {
        errno = EINVAL;
        return SIG_ERR;
    }
    if (interrupts[number])
        action.sa_flags &= ~SA_RESTART;
    if (!(flags & SA_NODEFER))
        *bits(&action.sa_mask) = SIGNAL_BIT(number);
    return set_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

#define SIGNAL_FUNCTION(name, flags)                                                               \
    WRAPPER(sighandler_t, name, int number, sighandler_t handler)                                  \
    {                                                                                              \
        return set_handler(number, handler, (int)(flags));                                         \
    }

SIGNAL_FUNCTION(signal, SA_RESTART)
SIGNAL_FUNCTION(bsd_signal, SA_RESTART)
SIGNAL_FUNCTION(sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL_FUNCTION(__sysv_signal, SA_RESETHAND | SA_NODEFER)

WRAPPER(int, siginterrupt, int number, int wanted)
{
    struct sigaction action;
    if (set_action(number, NULL, &action) != 0)
        return -1;
    interrupts[number] = wanted;
    action.sa_flags = (action.sa_flags & ~SA_RESTART) | (wanted ? 0 : SA_RESTART);
    return set_action(number, &action, NULL);
}
