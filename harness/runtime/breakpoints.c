/*
 * Breakpoints on the plan's probes. Only single bytes change, so other threads may be running the
 * code meanwhile, and may still trap on a breakpoint just lifted. All of it runs in handlers.
 */
#include "harness/runtime/runtime.h"

enum status {
    NEVER_SET,
    SET,
    SPENT, /* lifted for being hot; set again when another thread gets going */
    LIFTED,
};

struct breakpoint {
    _Atomic uint8_t status;
    uint8_t original, rearms;
    uint16_t hits, spent_by;
};

/* A module with several executable segments has one for each. */
struct patched_module {
    uintptr_t bias, text, text_end;
    const struct probe *probes;
    uint32_t count;
    _Atomic bool present;
    uint8_t *copies; /* COPY_BYTES for each probe */
    struct breakpoint *breakpoints;
};

enum { PATCHED_MODULES = 4 * ARENA_MODULES };
#define WRITABLE_CODE (PROT_READ | PROT_WRITE | PROT_EXEC)

static struct patched_module patched[PATCHED_MODULES];
static _Atomic size_t patched_count;
static _Atomic uint32_t spent_count;
static _Atomic bool retired, locked;
static enum fact why_retired;
static bool frozen;
static uintptr_t spared; /* an address in a module that must stay unpatched */

#define EACH_PATCHED(module)                                                                       \
    for (struct patched_module * (module) = patched; (module) < patched + patched_count;           \
         (module)++)                                                                               \
        if ((module)->present)

/* With signals blocked, so that no handler finds the lock taken by its own thread. */
static uint64_t lock(void)
{
    uint64_t mask = system_mask(SIG_BLOCK, ALL_BUT_FAULTS);
    while (atomic_exchange(&locked, true))
        SYSTEM(sched_yield);
    return mask;
}

static void unlock(uint64_t mask)
{
    locked = false;
    system_mask(SIG_SETMASK, mask);
}

void breakpoints_after_fork(void)
{
    locked = false;
}

/* Asked each time, since the program may have protected its code again. */
static bool make_writable(uintptr_t from, uintptr_t to)
{
    from &= ~(uintptr_t)(PAGE_BYTES - 1);
    return SYSTEM(mprotect, from, to - from, WRITABLE_CODE) == 0;
}

static volatile uint8_t *code_of(const struct patched_module *module, uint32_t index)
{
    return (uint8_t *)(module->bias + module->probes[index].instruction.offset);
}

/* Leaves alone code that the program has rewritten since. */
static void replace_byte(const struct patched_module *module, uint32_t index, uint8_t from,
                         uint8_t to)
{
    if (*code_of(module, index) == from)
        *code_of(module, index) = to;
}

static uint8_t *copy_of(const struct patched_module *module, uint32_t index)
{
    return module->copies + (size_t)index * COPY_BYTES;
}

static bool holds(const struct patched_module *module, uintptr_t address)
{
    return address >= module->text && address < module->text_end;
}

/* Copies refer to their module by 32-bit distances, so they must lie near it. */
static uint8_t *map_near(uintptr_t text, size_t bytes)
{
    const intptr_t reach = 1 << 30, stride = 32 << 20;
    for (intptr_t step = 0; step * stride < 2 * reach; step++) {
        intptr_t distance = (step + 1) / 2 * (step % 2 ? -stride : stride);
        bool usable = step && (intptr_t)text + distance > 0;
        uintptr_t hint = usable ? (text + distance) & ~(uintptr_t)(PAGE_BYTES - 1) : 0;
        uint8_t *memory = system_map(hint, bytes, WRITABLE_CODE);
        if (!memory || __builtin_labs((intptr_t)memory - (intptr_t)text) <= reach)
            return memory;
        SYSTEM(munmap, memory, bytes);
    }
    return NULL;
}

static void set_one(struct patched_module *module, uint32_t index)
{
    const struct probe *probe = &module->probes[index];
    const struct instruction *instruction = &probe->instruction;
    uint8_t *code = (uint8_t *)code_of(module, index);
    bool inside =
        holds(module, (uintptr_t)code) && holds(module, (uintptr_t)code + instruction->length - 1);
    if (inside && *code == BREAKPOINT)
        return;
    if (!inside ||
        (!probe->entry &&
         instruction_checksum(code, instruction->length) != instruction->checksum) ||
        (!probe->entry && !machine_write_copy(copy_of(module, index), instruction, (uintptr_t)code,
                                              probe->traps_after))) {
        log_fact(FACT_CANNOT_PATCH);
        return;
    }
    module->breakpoints[index].original = *code;
    module->breakpoints[index].status = SET;
    *code_of(module, index) = BREAKPOINT;
}

static void patch(uintptr_t bias, struct code code, const struct probe *probes, uint32_t count)
{
    if (patched_count == PATCHED_MODULES) {
        log_fact(FACT_PROBES_FULL);
        return;
    }
    /* The states start a page of their own: writing beside running code is very slow. */
    size_t copy_bytes = ((size_t)count * COPY_BYTES / PAGE_BYTES + 1) * PAGE_BYTES;
    uint8_t *memory = map_near(code.start, copy_bytes + count * sizeof(struct breakpoint));
    if (!memory || !make_writable(code.start, code.end)) {
        log_fact(FACT_CANNOT_PATCH);
        return;
    }
    struct patched_module *module = &patched[patched_count];
    *module = (struct patched_module){
        .present = true,
        .bias = bias,
        .text = code.start,
        .text_end = code.end,
        .probes = probes,
        .count = count,
        .copies = memory,
        .breakpoints = (struct breakpoint *)(memory + copy_bytes),
    };
    patched_count++;
    for (uint32_t i = 0; i < module->count; i++)
        set_one(module, i);
}

static void patch_segments(const struct loaded_module *module, const struct probed_module *probed)
{
    const struct probe *next = &process.arena->probes[probed->first], *end = next + probed->count;
    for (struct code code = {0}; layout_next_code(module, &code);) {
        const struct probe *first = next;
        while (next < end && module->bias + next->instruction.offset < code.end)
            next++;
        if (next > first)
            patch(module->bias, code, first, (uint32_t)(next - first));
    }
}

void breakpoints_set(const struct loaded_module *module)
{
    for (uint32_t i = 0; i < process.arena->orders.modules; i++) {
        if (process.arena->modules[i].key != module->key)
            continue;
        OWN_WORK;
        uint64_t mask = lock();
        if (retired)
            log_fact(why_retired);
        else if (spared >= module->start && spared < module->end)
            log_fact(FACT_LIBC_SPARED);
        else
            patch_segments(module, &process.arena->modules[i]);
        unlock(mask);
    }
}

void breakpoints_forget(const struct loaded_module *gone)
{
    EACH_PATCHED(module)
    if (module->text >= gone->start && module->text < gone->end)
        module->present = false;
}

static void lift_unwanted(void)
{
    EACH_PATCHED(module)
    {
        if (frozen || !(retired || holds(module, spared)) ||
            !make_writable(module->text, module->text_end))
            continue;
        for (uint32_t i = 0; i < module->count; i++) {
            struct breakpoint *breakpoint = &module->breakpoints[i];
            if (breakpoint->status != NEVER_SET &&
                atomic_exchange(&breakpoint->status, LIFTED) != LIFTED)
                replace_byte(module, i, BREAKPOINT, breakpoint->original);
        }
    }
}

void breakpoints_retire(enum fact why)
{
    if (!process.arena)
        return;
    OWN_WORK;
    uint64_t mask = lock();
    if (!atomic_exchange(&retired, true)) {
        why_retired = why;
        log_fact(patched_count ? why : 0);
        lift_unwanted();
    }
    unlock(mask);
}

void breakpoints_spare_libc(void)
{
    if (!process.arena)
        return;
    OWN_WORK;
    uint64_t mask = lock();
    spared = (uintptr_t)_Fork;
    EACH_PATCHED(module)
    if (holds(module, spared))
        log_fact(FACT_LIBC_SPARED);
    lift_unwanted();
    unlock(mask);
}

void breakpoints_freeze(bool freeze)
{
    if (!patched_count)
        return;
    OWN_WORK;
    uint64_t mask = lock();
    frozen = freeze;
    lift_unwanted();
    unlock(mask);
}

/* Past half the budget, what is left is kept for code that has not run yet. */
static bool traps_are_scarce(void)
{
    bool scarce =
        process.arena->state.traps > process.arena->orders.pause_budget_us / TRAP_COST_US / 2;
    if (scarce)
        log_fact(FACT_BUDGET_SPENT);
    return scarce;
}

static void rearm(int unless_spent_by)
{
    if (!spent_count || traps_are_scarce())
        return;
    OWN_WORK;
    uint64_t mask = lock();
    EACH_PATCHED(module)
    {
        if (frozen || !make_writable(module->text, module->text_end))
            continue;
        for (uint32_t i = 0; i < module->count; i++) {
            struct breakpoint *breakpoint = &module->breakpoints[i];
            if (breakpoint->status != SPENT || breakpoint->spent_by == unless_spent_by)
                continue;
            breakpoint->hits = 0;
            breakpoint->rearms++;
            breakpoint->status = SET;
            replace_byte(module, i, breakpoint->original, BREAKPOINT);
            spent_count--;
        }
    }
    unlock(mask);
}

void breakpoints_rearm(void)
{
    if (spent_count)
        rearm(thread_index());
}

void breakpoints_rearm_all(void)
{
    rearm(-1);
}

/* Runs in the trap handler, where signals are blocked already. */
static void lift_one(struct patched_module *module, uint32_t index, bool for_good)
{
    struct breakpoint *breakpoint = &module->breakpoints[index];
    uintptr_t pc = (uintptr_t)code_of(module, index);
    while (atomic_exchange(&locked, true))
        SYSTEM(sched_yield);
    if (breakpoint->status == SET && make_writable(pc, pc + 1)) {
        replace_byte(module, index, BREAKPOINT, breakpoint->original);
        bool returns = !for_good && breakpoint->rearms < process.arena->orders.rearms;
        breakpoint->spent_by = thread_index();
        breakpoint->status = returns ? SPENT : LIFTED;
        spent_count += returns;
    }
    locked = false;
}

static struct patched_module *find_breakpoint(uintptr_t pc, uint32_t *index)
{
    EACH_PATCHED(module)
    {
        if (!holds(module, pc))
            continue;
        for (uint32_t low = 0, high = module->count; low < high;) {
            *index = low + (high - low) / 2;
            uintptr_t found = (uintptr_t)code_of(module, *index);
            if (found == pc)
                return module->breakpoints[*index].status != NEVER_SET ? module : NULL;
            if (found < pc)
                low = *index + 1;
            else
                high = *index;
        }
    }
    return NULL;
}

/* Copies are never unmapped, so this finds those of unloaded modules too. */
static struct patched_module *leave_copy(ucontext_t *context, uint32_t *index)
{
    for (struct patched_module *module = patched; module < patched + patched_count; module++) {
        uintptr_t distance = machine_pc(context) - (uintptr_t)module->copies;
        if (distance < (uintptr_t)module->count * COPY_BYTES) {
            *index = (uint32_t)(distance / COPY_BYTES);
            machine_leave_copy(context, &module->probes[*index].instruction,
                               (uintptr_t)code_of(module, *index), copy_of(module, *index));
            return module;
        }
    }
    return NULL;
}

void breakpoints_leave_copy(ucontext_t *context)
{
    uint32_t index;
    leave_copy(context, &index);
}

static void log_access(const struct probe *probe, uintptr_t pc, const ucontext_t *context)
{
    struct event event = {.access.site = probe->site};
    if (probe->instruction.flags & INSTRUCTION_NAMED) {
        event.access.address = machine_argument(context, 0);
        event.access.source = machine_argument(context, 1);
        event.access.size = (uint32_t)machine_argument(context, 2);
    } else {
        event.access.address = machine_address(context, &probe->instruction, pc);
    }
    if (probe->needs_stack && log_has_room(ARENA_BLOB_WORDS / 2))
        event.blob = log_stack_if_detailed(context);
    log_event(EVENT_ACCESS, event);
}

static void visit(struct patched_module *module, uint32_t index, ucontext_t *context)
{
    const struct probe *probe = &module->probes[index];
    struct breakpoint *breakpoint = &module->breakpoints[index];
    uintptr_t pc = (uintptr_t)code_of(module, index);
    if (probe->entry) {
        log_event(EVENT_ENTRY, (struct event){.entry.function = pc});
        lift_one(module, index, true);
        return;
    }
    bool tracing = process.orders & ORDER_TRACE;
    if (!self.busy && !(probe->instruction.flags & INSTRUCTION_NAMED))
        self.touching = machine_address(context, &probe->instruction, pc);
    struct update update =
        self.busy ? (struct update){0} : update_begin(&probe->instruction, self.touching);
    bool wanted = point(SITE_INSTRUCTION, CALL_NONE, pc, false, context) || tracing;
    if (tracing && !self.busy)
        log_access(probe, pc, context);
    bool spent = ++breakpoint->hits >= probe->hits || (tracing && traps_are_scarce());
    if (wanted && spent)
        log_fact(FACT_PROBE_SPENT);
    /* A pause may have outlasted the module: then the thread must fault as it would have. */
    if (!module->present)
        return;
    if (!wanted || spent)
        lift_one(module, index, !wanted);
    update_finish(&update);
    bool was_own = own_work_set(false); /* a call pushes on the program's stack */
    machine_enter_copy(context, &probe->instruction, pc, copy_of(module, index));
    own_work_set(was_own);
    cancel_begin_step(context);
}

/* After the copy of an instruction, or after the first round of one that repeats. */
static void after_copy(struct patched_module *module, uint32_t index, ucontext_t *context)
{
    uintptr_t pc = (uintptr_t)code_of(module, index);
    if (machine_pc(context) == pc)
        lift_one(module, index, false); /* the other rounds run in place */
    else
        point(SITE_INSTRUCTION, CALL_NONE, pc, true, context);
}

/*
 * A trap inside a restartable sequence is delivered at the sequence's abort handler, so there is no
 * telling which breakpoint it was. The thread starts the sequence again, with all of them lifted.
 */
static bool survives_aborted_sequence(const ucontext_t *context)
{
    static _Thread_local bool survived; /* a second one must be the program's */
    if (!patched_count || survived || machine_follows_trap(machine_pc(context)))
        return false;
    breakpoints_retire(FACT_RETIRED);
    return survived = true;
}

/* Some sandboxes report a breakpoint instruction as TRAP_BRKPT. */
static bool is_from_breakpoint(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT;
}

bool breakpoints_handle(const siginfo_t *info, ucontext_t *context)
{
    OWN_WORK;
    uintptr_t pc = machine_pc(context) - 1;
    bool stepped = cancel_end_step(context) && info->si_code == TRAP_TRACE;
    bool trapped = is_from_breakpoint(info);
    uint32_t index;
    struct patched_module *module = leave_copy(context, &index);
    if (stepped || (module && trapped)) {
        process.arena->state.traps++;
        if (module) /* else the copy was a call or a jump */
            after_copy(module, index, context);
        return true;
    }
    if (module)
        return false;
    if (!(module = find_breakpoint(pc, &index)))
        return info->si_code == SI_KERNEL && survives_aborted_sequence(context);
    /* A SIGTRAP that was sent may have swallowed ours: then go back, and trap again. */
    if (trapped || module->probes[index].instruction.length > 1)
        machine_set_pc(context, pc);
    if (!trapped)
        return false;
    visit(module, index, context);
    if (++process.arena->state.traps % 256 == 0 && !scheduler_budget_left_ns())
        breakpoints_retire(FACT_BUDGET_SPENT);
    return true;
}

/* A program that copies its own code takes our breakpoints along, to where no module is. */
bool breakpoints_may_explain(const siginfo_t *info, const ucontext_t *context)
{
    struct dl_find_object found;
    return patched_count && is_from_breakpoint(info) &&
           _dl_find_object((void *)machine_pc(context), &found) != 0;
}
