#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/host/host.h"
#include "harness/supervise/abilities.h"
#include "harness/supervise/topology.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
enum { PAUSES_AT_INSTRUCTIONS = true };
#else
enum { PAUSES_AT_INSTRUCTIONS = false };
#endif

static bool show(bool present, const char *name, const char *if_present, const char *if_absent)
{
    AUTO_FREE char *text = text_clean_line(present ? if_present : if_absent);
    printf("  %-3s %-21s %s\n", present ? "yes" : "no", name, text);
    return present;
}

static void show_machine(const struct topology *topology)
{
    struct result holder = {0};
    const struct machine *machine = &holder.machine;
    topology_describe(topology, &holder.machine);
    printf("Machine\n  %s\n  %s, %s\n", machine->cpu, machine->kernel, machine->libc);
    printf("  allowed: CPUs %d, cores %d, packages %d, NUMA nodes %d, memory %.1f GB\n",
           machine->cpus, machine->cores, machine->packages, machine->numa_nodes,
           (double)topology_usable_memory() / 0x1p30);
    double quota = topology_cpu_limit();
    if (isinf(quota))
        puts("  no CPU quota from a cgroup or Slurm");
    else
        printf("  a quota of %.3g CPUs, so jostle keeps %d busy\n", quota,
               topology_usable_cpus(topology));
    result_release(&holder);

    puts("\nPlacements");
    for (enum placement placement = 0; placement_names[placement]; placement++) {
        struct error reason;
        int *cpus;
        bool possible = topology_place(topology, placement, 0, &cpus, &reason);
        AUTO_FREE char *list = string_copy(cpus ? "threads go to CPU" : "threads are not pinned");
        for (int i = 0; i < arrlen(cpus) && i < 8; i++)
            string_append(&list, " %d%s", cpus[i], i == 7 && arrlen(cpus) > 8 ? " ..." : "");
        show(possible, placement_names[placement], list, reason.text);
        arrfree(cpus);
    }
}

static void show_abilities(void)
{
    struct abilities can = abilities_probe();
    struct error ignored;
    size_t length;
    AUTO_FREE char *gdb = program_locate("gdb", getenv("PATH"), &ignored);
    AUTO_FREE char *core = file_read("/proc/sys/kernel/core_pattern", 4096, &length, &ignored);
    puts("\nAbilities");
    show(PAUSES_AT_INSTRUCTIONS, "instruction pauses", "a thread can be paused anywhere",
         "they need x86-64; threads are paused only at calls");
    show(can.ptrace, "ptrace", "a debugger can attach to a trial", "only replay --gdb needs it");
    show(can.proc_syscall, "/proc/PID/syscall", "deadlocks are recognised at once",
         "a deadlock may show only as a timeout");
    show(can.proc_children, "/proc children", "a trial's descendants can be listed",
         "all of /proc is searched for a trial's descendants, which is slower");
    show(can.proc_signals, "/proc signal masks", "a trial that hangs shows its stacks",
         "a trial that hangs shows no stacks");
    show(can.perf, "perf events", "jostle does not need them", "jostle does not need them");
    show(core && (*core == '|' || *core == '@'), "crash collector",
         core && *core == '@' ? "trials are kept from it, but for static programs"
                              : "trials are kept from it",
         "trials leave no core files");
    show(gdb && can.ptrace, "gdb", "replay --gdb works",
         gdb ? "replay --gdb needs ptrace" : "install it for replay --gdb");
}

static bool show_parts(void)
{
    static const char *const parts[][2] = {
        {"libjostle-runtime.so", "pauses threads inside trials"},
        {"jostle-guardian", "cleans up after trials"},
        {HOST_PART, "runs library workloads"},
        {"scenarios.json", "is what jostle demo runs"},
    };
    bool complete = true;
    puts("\nParts");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        AUTO_FREE char *path = path_of_part(parts[i][0]);
        AUTO_FREE char *advice = string_format("%s is missing; reinstall jostle", path);
        complete &= show(access(path, R_OK) == 0, parts[i][0], parts[i][1], advice);
    }
    return complete;
}

int doctor_main(const struct options *options, struct error *error)
{
    (void)options;
    struct topology *topology = topology_load(error);
    if (!topology)
        return EXIT_UNTESTED;
    show_machine(topology);
    topology_free(topology);
    show_abilities();
    return show_parts() ? 0 : EXIT_UNTESTED;
}
