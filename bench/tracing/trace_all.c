/*
 * Usage: trace-all COMMAND... Runs the command as a plain trial, and then as a traced one with a
 * probe on every site of every module that took any. Prints one JSON object, and fails unless both
 * passed with the same output.
 */
#include "harness/common/memory.h"
#include "harness/supervise/topology.h"
#include "harness/trial/runner.h"

#include <stdio.h>

enum { TIMEOUT_SECONDS = 600 };

struct probes {
    struct watched *all;
    long sites, trapped;
};

static void add_module(struct program *program, int module, struct probes *probes)
{
    struct image *image = program_image(program, module);
    const struct function *functions = image ? image_functions(image) : NULL;
    EACH (function, functions) {
        const struct instruction *moved = image_moved(image, function->offset);
        EACH (instruction, moved) {
            arrput(probes->all, watched_instruction(program, module, instruction));
            probes->sites += instruction->flags != 0;
            probes->trapped += instruction->patch == PATCH_TRAP;
        }
    }
}

static struct probes probe_everything(struct program *program, const struct log *log)
{
    struct probes probes = {0};
    for (int module = 0; module < arrlen(program->modules); module++) {
        bool takes_probes = false;
        EACH (mapping, log->mappings)
            takes_probes |= mapping->module == module && mapping->takes_probes;
        if (takes_probes)
            add_module(program, module, &probes);
    }
    return probes;
}

static bool passes(struct runner *runner, struct trial trial, struct outcome *outcome)
{
    trial.fresh = true;
    if (runner_run(runner, trial, outcome) && !outcome->kind && !outcome->spoiled &&
        !outcome->trouble)
        return true;
    fprintf(stderr, "a %s trial failed with code %d:\n%s\n", trial.watched ? "traced" : "plain",
            outcome->code, outcome->trouble ?: outcome->output ?: "");
    return false;
}

static bool compare(struct runner *runner)
{
    struct outcome plain = {0}, traced = {0};
    bool same = passes(runner, (struct trial){.orders = ORDER_MODULES}, &plain);
    struct probes probes = probe_everything(&runner->program, &plain.log);
    struct trial trial = {.orders = ORDER_TRACE, .watched = probes.all, .plan.poison = true};
    same = same && passes(runner, trial, &traced) && string_equal(plain.output, traced.output);
    if (!same && traced.output)
        fprintf(stderr, "plain:\n%s\ntraced:\n%s\n", plain.output, traced.output);
    uint32_t losses = FACT_CANNOT_PATCH | FACT_RETIRED | FACT_PROBES_FULL | FACT_BUDGET_SPENT;
    printf("{\"plain\": %f, \"traced\": %f, \"sites\": %ld, \"trapped\": %ld, \"events\": %ld, "
           "\"whole\": %s}\n",
           plain.reply.seconds, traced.reply.seconds, probes.sites, probes.trapped,
           (long)arrlen(traced.log.events), traced.log.facts & losses ? "false" : "true");
    arrfree(probes.all);
    outcome_release(&plain);
    outcome_release(&traced);
    return same;
}

static void ignore_tick(void *context)
{
    (void)context;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: trace-all COMMAND..."};
    struct topology *topology = argc > 1 ? topology_load(&error) : NULL;
    struct supervisor *supervisor = topology ? supervisor_open(ignore_tick, NULL, &error) : NULL;
    if (!supervisor) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    struct cell cell = {.timeout = TIMEOUT_SECONDS};
    for (int i = 1; i < argc; i++)
        arrput(cell.workload.command, string_copy(argv[i]));
    struct runner runner;
    runner_init(&runner, supervisor, topology, &cell, ".");
    runner.keeps_output = true;
    bool same = compare(&runner);
    runner_release(&runner);
    supervisor_close(supervisor);
    topology_free(topology);
    cell_release(&cell);
    return !same;
}
