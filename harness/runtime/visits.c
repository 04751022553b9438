/*
 * What a probe does at a visit. Most visits only need counting or logging, on the thread's own
 * stack. One that needs a pause, a stack or a crash goes on in the trap handler, which has a stack
 * of its own and the program's registers. A signal handler may interrupt a visit, and never return.
 */
#include "harness/runtime/runtime.h"

/* Longer ranges are cut, so that a large copy is not slowed a hundredfold. */
enum { MOST_RANGE_BYTES = 64 << 10 };
/* Wider loads are often aligned downwards, into whatever lies before the data. */
enum { WIDEST_EXACT_ACCESS = 16 };

/* With its terminator. A bad pointer must fault in the function that it was meant for. */
static size_t measure_string(uintptr_t start, size_t most)
{
    static _Thread_local uintptr_t readable_page;
    size_t length = 0;
    for (uintptr_t at = start; length < most; at++) {
        if (at / PAGE_BYTES + 1 != readable_page && !system_can_read(at))
            break;
        readable_page = at / PAGE_BYTES + 1;
        length++;
        if (!*(const volatile char *)at)
            break;
    }
    return length;
}

static size_t measure_ranges(struct call_ranges ranges, const uintptr_t *arguments)
{
    size_t most = ranges.limit ? arguments[(ranges.limit - 1) % 3] : SIZE_MAX;
    most = most < MOST_RANGE_BYTES ? most : MOST_RANGE_BYTES;
    if (ranges.length == LENGTH_GIVEN)
        return most;
    if (ranges.length < LENGTH_OF_STRING)
        return ranges.length < most ? ranges.length : most;
    if (!(process.orders & ORDER_TRACE))
        return most > 0;
    if (ranges.length == LENGTH_OF_SHORTER_STRING)
        most = measure_string(arguments[0], most);
    return measure_string(arguments[ranges.second != RANGE_UNUSED], most);
}

static struct access describe(uint32_t ticket, const struct arguments *given)
{
    const uintptr_t *arguments = given->values;
    const struct probe *probe = &process.arena->probes[ticket & TICKET_INDEX];
    struct access access = {.probe = probe, .ticket = ticket, .addresses = {arguments[0]}};
    if (probe->instruction.flags & INSTRUCTION_NAMED) {
        access.addresses[1] = arguments[1];
        access.size = probe->ranges.first ? measure_ranges(probe->ranges, arguments) : 0;
        access.uses[0] = access.size ? probe->ranges.first : RANGE_UNUSED;
        access.uses[1] = access.size ? probe->ranges.second : RANGE_UNUSED;
    } else {
        size_t repeats = probe->instruction.flags & INSTRUCTION_REPEATS ? given->repeats : 1;
        access.size =
            repeats < MOST_RANGE_BYTES ? repeats * probe->instruction.size : MOST_RANGE_BYTES;
        access.size = access.size < MOST_RANGE_BYTES ? access.size : MOST_RANGE_BYTES;
        access.uses[0] = !repeats                 ? RANGE_UNUSED
                         : ticket & TICKET_WRITES ? RANGE_WRITTEN
                                                  : RANGE_READ;
    }
    return access;
}

/* Which of its two ranges starts in a freed block, or -1. */
static int find_late_use(const struct access *access)
{
    if (access->probe->may_use_freed || access->probe->instruction.size > WIDEST_EXACT_ACCESS)
        return -1;
    for (int i = 0; i < 2; i++)
        if (access->uses[i] && heap_is_freed(access->addresses[i]))
            return i;
    return -1;
}

/* What a pause there is before; nothing is known of that for a call. */
static uintptr_t object_of(const struct access *access)
{
    return access->probe->instruction.flags & INSTRUCTION_NAMED ? 0 : access->addresses[0];
}

bool probe_visit(uint32_t ticket, uintptr_t first, uintptr_t second, uintptr_t third,
                 uintptr_t repeats)
{
    if (self.busy || process.retired)
        return false;
    const struct probe *probe = &process.arena->probes[ticket & TICKET_INDEX];
    if (sequences_may_hold(probe->instruction.offset))
        return true;
    if (ticket & TICKET_AFTER)
        return !points_pass(probe->pause - 1, true, self.touched);
    struct access access = describe(ticket, &(struct arguments){{first, second, third}, repeats});
    OWN_WORK;
    self.touched = object_of(&access);
    if (find_late_use(&access) >= 0 || overtaking_is_due(probe) ||
        (probe->needs_stack && tracing_samples(ticket)) ||
        (probe->pause && !points_pass(probe->pause - 1, false, object_of(&access))))
        return true;
    if (process.orders & ORDER_TRACE)
        tracing_note_access(&access, NULL);
    return false;
}

/* As an allocator would that unmaps each block when it is freed. */
static void refuse(const struct access *access, int range, ucontext_t *context)
{
    bool writes = access->uses[range] == RANGE_WRITTEN;
    uintptr_t address = access->addresses[range];
    log_event(EVENT_LATE_USE, (struct event){.late_use = {address, access->probe->site, writes}});
    heap_log_past(address);
    siginfo_t info = {.si_signo = SIGSEGV, .si_code = SEGV_ACCERR};
    info.si_addr = (void *)address;
    own_work_set(false);
    crash_report(SIGSEGV, &info, context);
}

struct visit {
    const struct probe *probe;
    const struct arguments *arguments;
    const ucontext_t *context;
    size_t copied;
};

void visit_go_halfway(struct visit *visit)
{
    if (!visit->probe->ranges.is_copy)
        overtaking_begin(visit->probe, visit->arguments->values[0], visit->context);
    else if (!visit->copied)
        visit->copied = copy_first_half(visit->arguments);
}

bool probe_stop(uint32_t ticket, struct arguments *arguments, ucontext_t *context)
{
    const struct probe *probe = &process.arena->probes[ticket & TICKET_INDEX];
    if (sequences_abort(context))
        return false;
    if (ticket & TICKET_AFTER) {
        points_stop(probe->pause - 1, true, (struct next_touch){.address = self.touched}, context);
        return true;
    }
    struct access access = describe(ticket, arguments);
    struct update update = {0};
    struct visit visit = {probe, arguments, context, 0};
    if (probe->pause) {
        update = update_begin(&probe->instruction, object_of(&access));
        tracing_note_intent(&access);
        struct next_touch touch = {object_of(&access), access.addresses[0], (uint32_t)access.size,
                                   &visit};
        points_stop(probe->pause - 1, false, touch, context);
        access = describe(ticket, arguments); /* a string may have changed meanwhile */
    }
    if (process.orders & ORDER_TRACE)
        tracing_note_access(&access, context);
    int late = find_late_use(&access);
    if (late >= 0) {
        refuse(&access, late, context);
        return false;
    }
    update_finish(&update);
    copy_rest(arguments, visit.copied);
    return !probe->may_overtake || !overtaking_finish(probe, access.addresses[0], context);
}
