#include "harness/trial/trial.h"

#include "harness/common/memory.h"

/* Visits by other threads count against a probe too. */
enum { SPARE_HITS = 4000 };
/* Shared out evenly, so that one hot site does not use up the turns of a shuffle. */
enum { SHUFFLED_HITS = 8000 };

void outcome_release(struct outcome *outcome)
{
    plan_release(&outcome->trial.plan);
    log_release(&outcome->log);
    arrfree(outcome->failures);
    free(outcome->trouble);
    free(outcome->output);
    free(outcome->other_output);
    free(outcome->sanitizer_report);
    *outcome = (struct outcome){0};
}

bool pause_is_at_start(const struct program *program, const struct pause *pause)
{
    return pause->site != NO_SITE && program->sites[pause->site].kind == SITE_THREAD_START;
}

int outcome_site_held(const struct outcome *outcome, const struct program *program, int pause)
{
    int site = outcome->trial.plan.pauses[pause].site;
    bool held = site != NO_SITE && program->sites[site].module != NO_MODULE &&
                log_fired(&outcome->log, pause);
    return held ? site : NO_SITE;
}

static int by_place(const void *left, const void *right)
{
    const struct watched *a = left, *b = right;
    uint32_t here = a->probe.instruction.offset, there = b->probe.instruction.offset;
    return a->module != b->module ? a->module - b->module : (here > there) - (here < there);
}

static struct planned_pause planned(const struct pause *pause, const struct program *program)
{
    if (pause->site == NO_SITE) /* no thread ever comes to a pause of this kind */
        return (struct planned_pause){.pause = *pause, .kind = SITE_ENTRY};
    const struct site *site = &program->sites[pause->site];
    return (struct planned_pause){
        .pause = *pause,
        .module = site->module == NO_MODULE ? 0 : program->modules[site->module]->key,
        .offset = site->instruction.offset,
        .kind = (uint8_t)site->kind,
        .call = site->kind == SITE_CALL ? (uint8_t)site->call : CALL_NONE,
    };
}

static size_t probes_of_pauses(const struct plan *plan, const struct program *program,
                               struct watched *probes)
{
    size_t count = 0;
    EACH (pause, plan->pauses) {
        if (pause->site == NO_SITE || program->sites[pause->site].kind != SITE_INSTRUCTION)
            continue;
        const struct site *site = &program->sites[pause->site];
        uint64_t hits = pause->visit == EVERY_VISIT ? SHUFFLED_HITS / arrlenu(plan->pauses)
                                                    : SPARE_HITS + 4 * (uint64_t)pause->visit;
        probes[count++] = (struct watched){site->module,
                                           {.instruction = site->instruction,
                                            .site = pause->site,
                                            .hits = hits < UINT16_MAX ? (uint16_t)hits : UINT16_MAX,
                                            .traps_after = pause->after}};
    }
    qsort(probes, count, sizeof *probes, by_place);
    return count;
}

struct writer {
    struct arena *arena;
    const struct program *program;
    struct watched last;
    uint32_t probes, modules;
    bool overflows;
};

/* A pause's probe comes before a watched one at the same place, and stands for both. */
static void write_probe(struct writer *writer, struct watched next)
{
    struct arena *arena = writer->arena;
    if (writer->probes && by_place(&writer->last, &next) == 0) {
        struct probe *kept = &writer->last.probe;
        kept->traps_after |= next.probe.traps_after;
        kept->needs_stack |= next.probe.needs_stack;
        kept->hits = kept->hits > next.probe.hits ? kept->hits : next.probe.hits;
        arena->probes[writer->probes - 1] = *kept;
        return;
    }
    bool new_module = !writer->probes || writer->last.module != next.module;
    if (writer->probes == ARENA_PROBES || (new_module && writer->modules == ARENA_MODULES)) {
        writer->overflows = true;
        return;
    }
    if (new_module)
        arena->modules[writer->modules++] = (struct probed_module){
            .key = writer->program->modules[next.module]->key, .first = writer->probes};
    arena->modules[writer->modules - 1].count++;
    arena->probes[writer->probes++] = next.probe;
    writer->last = next;
}

struct written trial_write(const struct trial *trial, const struct program *program,
                           struct arena *arena)
{
    const struct plan *plan = &trial->plan;
    arena->orders.pauses = (uint32_t)arrlen(plan->pauses);
    arena->orders.shuffle = plan->shuffle;
    arena->orders.seed = plan->seed;
    for (long i = 0; i < arrlen(plan->pauses); i++)
        arena->pauses[i] = planned(&plan->pauses[i], program);

    struct watched paused[PLAN_MAX_PAUSES];
    size_t paused_count = probes_of_pauses(plan, program, paused), next = 0;
    struct writer writer = {.arena = arena, .program = program};
    EACH (watched, trial->watched) {
        while (next < paused_count && by_place(&paused[next], watched) <= 0)
            write_probe(&writer, paused[next++]);
        struct watched limited = *watched;
        limited.probe.hits = trial->hits;
        limited.probe.needs_stack = trial->orders & ORDER_DETAIL && !watched->probe.entry &&
                                    symbols_is_system(program_symbols(program, watched->module),
                                                      watched->probe.instruction.offset);
        write_probe(&writer, limited);
    }
    while (next < paused_count)
        write_probe(&writer, paused[next++]);
    arena->orders.modules = writer.modules;
    return (struct written){writer.probes > 0, writer.overflows};
}
