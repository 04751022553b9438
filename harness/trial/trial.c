#include "harness/trial/trial.h"

#include "harness/common/memory.h"
#include "harness/trace/library.h"

#include <math.h>

/* Room kept for one more run, as a part of one must not be written. */
enum { LONGEST_RUN = 4096 };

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

double outcome_concurrent_seconds(const struct outcome *outcome)
{
    double seconds = outcome->reply.ended_at - outcome->log.concurrent_since;
    return seconds > 0 ? fmin(seconds, outcome->reply.seconds) : outcome->reply.seconds;
}

double outcome_slowdown(const struct outcome *outcome, double usual)
{
    return fmax(0, outcome_concurrent_seconds(outcome) - outcome->held - usual);
}

int outcome_late_use(const struct outcome *outcome, const struct program *program)
{
    EACH (event, outcome->log.events) {
        int site = event->kind == EVENT_LATE_USE ? event->late_use.site : NO_SITE;
        if (site >= 0 && site < arrlen(program->sites) &&
            program->sites[site].kind == SITE_INSTRUCTION)
            return site;
    }
    return NO_SITE;
}

struct watched watched_instruction(struct program *program, int module,
                                   const struct instruction *instruction)
{
    struct watched watched = {module, {*instruction, .site = NO_SITE}};
    struct site site = {SITE_INSTRUCTION, module, .instruction = *instruction};
    if (instruction->flags)
        watched.probe.site = program_site(program, site);
    if (instruction->flags & INSTRUCTION_NAMED)
        watched.probe.ranges = library_ranges(library_find(program_callee(program, &site)));
    return watched;
}

static int by_place(const void *left, const void *right)
{
    const struct watched *a = left, *b = right;
    uint32_t here = a->probe.instruction.offset, there = b->probe.instruction.offset;
    return a->module != b->module ? a->module - b->module : (here > there) - (here < there);
}

static struct planned_pause planned(const struct plan *plan, int index,
                                    const struct program *program)
{
    const struct pause *pause = &plan->pauses[index];
    if (pause->site == NO_SITE)
        return (struct planned_pause){.pause = *pause, .kind = SITE_NOWHERE};
    const struct site *site = &program->sites[pause->site];
    int next = index + 1;
    while (next < arrlen(plan->pauses) && plan->pauses[next].site != pause->site)
        next++;
    return (struct planned_pause){
        .pause = *pause,
        .module = site->module == NO_MODULE ? 0 : program->modules[site->module]->key,
        .offset = site->instruction.offset,
        .kind = (uint8_t)site->kind,
        .call = site->kind == SITE_CALL ? (uint8_t)site->call : CALL_NONE,
        .next_here = next < arrlen(plan->pauses) ? (uint8_t)(next + 1) : 0,
    };
}

/* Appends the run that holds a site, and returns the site's probe. The rest is only moved. */
static struct probe *add_run_of(struct program *program, int module, uint32_t offset,
                                struct watched **probes)
{
    struct image *image = program_image(program, module);
    const struct instruction *own = image ? image_moved_at(image, offset) : NULL, *first = own;
    if (!own)
        return NULL;
    while (first->patch == PATCH_NONE)
        first--;
    long place = arrlen(*probes) + (own - first);
    const struct instruction *moved = image_moved(image, offset), *end = moved + arrlen(moved);
    for (const struct instruction *each = first;
         each < end && (each == first || each->patch == PATCH_NONE); each++) {
        struct watched only_moved = {module, {*each, .site = NO_SITE}};
        arrput(*probes, each == own ? watched_instruction(program, module, each) : only_moved);
    }
    return &(*probes)[place].probe;
}

static void add_probes_of(const struct plan *plan, int index, struct program *program,
                          struct watched **probes)
{
    const struct pause *pause = &plan->pauses[index];
    struct site site = program->sites[pause->site];
    struct probe *probe = add_run_of(program, site.module, site.instruction.offset, probes);
    if (!probe)
        return;
    probe->pause = (uint8_t)(index + 1);
    probe->pauses_after = pause->after;
    uint32_t load = site.instruction.offset + probe->instruction.next_load;
    if (pause->halfway && instruction_can_be_overtaken(&probe->instruction) &&
        (probe = add_run_of(program, site.module, load, probes)))
        probe->may_overtake = true;
}

static struct watched *probes_of_pauses(const struct plan *plan, struct program *program)
{
    struct watched *probes = NULL;
    for (int i = 0; i < arrlen(plan->pauses); i++)
        if (plan->pauses[i].site != NO_SITE &&
            program->sites[plan->pauses[i].site].kind == SITE_INSTRUCTION)
            add_probes_of(plan, i, program, &probes);
    if (probes)
        qsort(probes, arrlenu(probes), sizeof *probes, by_place);
    return probes;
}

struct writer {
    struct arena *arena;
    struct program *program;
    bool is_detailed;
    struct watched last;
    uint32_t probes, modules;
    bool overflows;
};

/* A pause's run comes before what is watched at the same place, and an entry gives way to it. */
static void merge_probe(struct probe *kept, const struct probe *next)
{
    if (next->site != NO_SITE) {
        kept->site = next->site;
        kept->ranges = next->ranges;
    }
    if (next->pause && (!kept->pause || next->pause < kept->pause))
        kept->pause = next->pause;
    kept->pauses_after |= next->pauses_after;
    kept->may_overtake |= next->may_overtake;
    kept->needs_stack |= next->needs_stack;
    kept->may_use_freed |= next->may_use_freed;
}

static void write_probe(struct writer *writer, struct watched next)
{
    struct arena *arena = writer->arena;
    if (next.probe.site != NO_SITE) {
        next.probe.may_use_freed = writer->program->sites[next.probe.site].may_use_freed;
        next.probe.needs_stack =
            writer->is_detailed && symbols_is_system(program_symbols(writer->program, next.module),
                                                     next.probe.instruction.offset);
    }
    if (writer->probes && by_place(&writer->last, &next) == 0) {
        merge_probe(&writer->last.probe, &next.probe);
        arena->probes[writer->probes - 1] = writer->last.probe;
        return;
    }
    bool new_module = !writer->probes || writer->last.module != next.module;
    bool is_full = writer->probes + LONGEST_RUN > ARENA_PROBES ||
                   (new_module && writer->modules == ARENA_MODULES);
    writer->overflows |= is_full && next.probe.instruction.patch != PATCH_NONE;
    if (writer->overflows)
        return;
    if (new_module)
        arena->modules[writer->modules++] = (struct probed_module){
            .key = writer->program->modules[next.module]->key, .first = writer->probes};
    arena->modules[writer->modules - 1].count++;
    arena->probes[writer->probes++] = next.probe;
    writer->last = next;
}

struct written trial_write(const struct trial *trial, struct program *program, struct arena *arena)
{
    const struct plan *plan = &trial->plan;
    arena->orders.pauses = (uint32_t)arrlen(plan->pauses);
    arena->orders.shuffle = plan->shuffle;
    arena->orders.seed = plan->seed;
    for (int i = 0; i < arrlen(plan->pauses); i++)
        arena->pauses[i] = planned(plan, i, program);

    struct watched *paused = probes_of_pauses(plan, program);
    struct writer writer = {.arena = arena,
                            .program = program,
                            .is_detailed = trial->watched && (trial->orders & ORDER_DETAIL)};
    long next = 0;
    EACH (watched, trial->watched) {
        while (next < arrlen(paused) && by_place(&paused[next], watched) <= 0)
            write_probe(&writer, paused[next++]);
        write_probe(&writer, *watched);
    }
    while (next < arrlen(paused))
        write_probe(&writer, paused[next++]);
    arrfree(paused);
    arena->orders.modules = writer.modules;
    arena->orders.probes = writer.probes;
    return (struct written){writer.probes > 0, writer.overflows};
}
