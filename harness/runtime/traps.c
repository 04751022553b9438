/*
 * Signals that meet a probe: our own traps, and the program's signals, whose handlers must see the
 * code as it was. All of it runs in signal handlers.
 */
#include "harness/runtime/probes.h"

#include "harness/runtime/shadow.h"

/* A trap takes as long as a thousand visits by a jump, so a hot one is lifted after so many. */
enum { MOST_TRAPS = 64, MOST_TRAPS_AT_A_PAUSE = 8192 };

/* The last probe of a module whose code, or whose stub, starts at or before `address`. */
static uint32_t last_before(const struct patched_module *module, uintptr_t address, bool in_stubs)
{
    uint32_t low = 0;
    for (uint32_t high = module->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        const uint8_t *start =
            in_stubs ? module->head + module->states[middle].stub : code_of(module, middle);
        *((uintptr_t)start <= address ? &low : &high) = middle;
    }
    return low;
}

/* Returns the module whose stub the context was in, or NULL. */
static const struct patched_module *leave_stub(ucontext_t *context)
{
    stubs_leave_probe(context);
    uintptr_t pc = machine_pc(context);
    EACH_PATCHED (module) {
        if (pc < (uintptr_t)module->head || pc >= (uintptr_t)module->stubs_end)
            continue;
        struct stub stub = stub_of(module, last_before(module, pc, true));
        stubs_leave(context, &stub);
        return module;
    }
    EACH_PATCHED (module) {
        if (pc < (uintptr_t)mirror_of(module, 0) ||
            pc > (uintptr_t)mirror_of(module, module->count - 1))
            continue;
        machine_set_pc(context, pc - JUMP_BYTES - module->distance);
        return module;
    }
    return NULL;
}

static uint64_t hash_of_registers(const ucontext_t *context)
{
    uint64_t words[MACHINE_CONTEXT_WORDS], hash = 0;
    stubs_save(context, words);
    for (size_t i = 0; i < MACHINE_CONTEXT_WORDS; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
}

void probes_hide(ucontext_t *context, struct hidden_probe *hidden)
{
    hidden->module = NULL;
    if (!patched_count)
        return;
    stubs_save(context, hidden->registers);
    hidden->frame = own_shortcut.frame;
    hidden->module = leave_stub(context);
    hidden->shown = hash_of_registers(context);
    own_shortcut.frame = 0;
}

/* After its module has gone, the thread must fault as it would have. */
void probes_go_on(ucontext_t *context, const struct hidden_probe *hidden)
{
    if (!hidden->module || !hidden->module->present || hidden->shown != hash_of_registers(context))
        return;
    stubs_restore(context, hidden->registers);
    own_shortcut.frame = hidden->frame;
}

struct found_patch {
    struct patched_module *module;
    uint32_t index, first; /* of an instruction, and of its run */
};

static struct found_patch find_patch(uintptr_t pc)
{
    EACH_PATCHED (module) {
        if (!module->present || pc < module->text || pc >= module->text_end)
            continue;
        struct found_patch found = {module, last_before(module, pc, false), 0};
        for (found.first = found.index;
             found.first && module->probes[found.first].instruction.patch == PATCH_NONE;)
            found.first--;
        if ((uintptr_t)code_of(module, found.index) == pc && module->states[found.first].status)
            return found;
    }
    return (struct found_patch){0};
}

static void send_on(struct found_patch patch, ucontext_t *context)
{
    struct patched_module *module = patch.module;
    uintptr_t pc = (uintptr_t)code_of(module, patch.index);
    bool is_entry = module->probes[patch.index].is_entry, has_pause = false;
    uint32_t end = end_of_run(module, patch.first);
    for (uint32_t i = patch.first; i < end; i++)
        has_pause |= module->probes[i].pause;
    machine_set_pc(context, is_entry ? pc : (uintptr_t)stub_of(module, patch.index).start);
    if (is_entry)
        log_event(EVENT_ENTRY, (struct event){.entry.function = pc});
    else if (++module->states[patch.first].traps < (has_pause ? MOST_TRAPS_AT_A_PAUSE : MOST_TRAPS))
        return;
    else
        log_fact(FACT_HOT_TRAP);
    probes_lift_run(module, patch.first);
}

static void count_trap(void)
{
    if (++process.arena->state.traps % 256 == 0 && !scheduler_budget_left_ns())
        probes_retire(FACT_BUDGET_SPENT);
}

/*
 * A trap inside a restartable sequence is delivered at the sequence's abort handler, so there is no
 * telling which probe it was. The thread starts the sequence again, with all of them lifted.
 */
static bool survives_aborted_sequence(const ucontext_t *context)
{
    static _Thread_local bool survived; /* a second one must be the program's */
    if (!patched_count || survived || machine_follows_trap(machine_pc(context)))
        return false;
    probes_retire(FACT_RETIRED);
    return survived = true;
}

/* Some sandboxes report a trapping instruction as TRAP_BRKPT. */
static bool is_from_trap(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && (info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT);
}

bool probes_handle_trap(const siginfo_t *info, ucontext_t *context)
{
    OWN_WORK;
    uint32_t ticket;
    struct arguments arguments;
    if (is_from_trap(info) && stubs_read_trap(context, &ticket, &arguments)) {
        struct hidden_probe hidden;
        probes_hide(context, &hidden);
        if (probe_stop(ticket, &arguments, context))
            probes_go_on(context, &hidden);
        stubs_set_third_argument(context, arguments.values[2]);
        count_trap();
        return true;
    }
    uintptr_t pc = machine_pc(context) - 1;
    struct found_patch patch = find_patch(pc);
    if (!patch.module)
        return info->si_code == SI_KERNEL && survives_aborted_sequence(context);
    if (is_from_trap(info)) {
        send_on(patch, context);
        count_trap();
    } else if (patch.module->probes[patch.index].instruction.length > 1) {
        machine_set_pc(context, pc); /* a SIGTRAP that was sent has swallowed ours: trap again */
    }
    return is_from_trap(info);
}

bool probes_handle_fault(const siginfo_t *info, ucontext_t *context)
{
    OWN_WORK;
    bool is_illegal = info->si_signo == SIGILL && info->si_code > 0;
    struct found_patch patch =
        is_illegal ? find_patch(machine_pc(context)) : (struct found_patch){0};
    if (patch.index == patch.first)
        return false;
    send_on(patch, context);
    count_trap();
    return true;
}

/* A program that copies its own code takes our patches along, to where no module is. */
bool probes_may_explain(const siginfo_t *info, const ucontext_t *context)
{
    uintptr_t pc = machine_pc(context);
    struct dl_find_object found;
    if (!patched_count || _dl_find_object((void *)pc, &found) == 0)
        return false;
    EACH_PATCHED (module) {
        uintptr_t from = pc - JUMP_BYTES - module->distance;
        if (system_can_read(from) && system_can_read(from + JUMP_BYTES - 1) &&
            stubs_is_patch((const uint8_t *)from, module->distance))
            return true;
    }
    return is_from_trap(info);
}
