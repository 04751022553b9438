#include "harness/supervise/topology.h"

#include "harness/common/memory.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <math.h>
#include <string.h>
#include <sys/utsname.h>

enum { MOST_CPUS = 8192 };

struct topology {
    hwloc_topology_t tree; /* holds only the allowed CPUs */
    int *spread;           /* all of them, each as far as can be from those before it */
    double quota;
};

/*
 * Takes one CPU from each group in turn, and frees the groups. Trials mostly race two threads, so
 * each worker starts two groups after the last, and one CPU deeper when the groups run out.
 */
static int *interleave(int **groups, int worker)
{
    int *merged = NULL, count = (int)arrlen(groups), depth = count ? 2 * worker / count : 0;
    for (int round = 0, taken = 1; taken; round++) {
        taken = 0;
        for (int i = 0; i < count; i++) {
            const int *group = groups[(i + 2 * worker + depth) % count];
            if (round < arrlen(group)) {
                arrput(merged, group[(round + depth) % arrlen(group)]);
                taken++;
            }
        }
    }
    EACH (group, groups)
        arrfree(*group);
    arrfree(groups);
    return merged;
}

static int *spread_under(hwloc_obj_t object, int worker)
{
    int **groups = NULL, *cpus = NULL;
    while (object->arity == 1)
        object = object->first_child;
    if (object->type == HWLOC_OBJ_PU) {
        arrput(cpus, (int)object->os_index);
        return cpus;
    }
    for (unsigned i = 0; i < object->arity; i++)
        arrput(groups, spread_under(object->children[i], 0));
    return interleave(groups, worker);
}

/* Outwards from one CPU: the rest of its core, of its caches, of its package, of the machine. */
static int *pack_around(hwloc_topology_t tree, int cpu)
{
    int *cpus = NULL;
    hwloc_obj_t inner = NULL, outer = hwloc_get_pu_obj_by_os_index(tree, cpu);
    for (; outer; inner = outer, outer = outer->parent)
        for (hwloc_obj_t pu = NULL; (pu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, pu));)
            if (hwloc_bitmap_isset(outer->cpuset, pu->os_index) &&
                !(inner && hwloc_bitmap_isset(inner->cpuset, pu->os_index)))
                arrput(cpus, (int)pu->os_index);
    return cpus;
}

/* Two kinds of memory can serve the same CPUs, which then count for the first node alone. */
static int *across_nodes(const struct topology *topology, int worker)
{
    int **groups = NULL;
    hwloc_bitmap_t taken = hwloc_bitmap_alloc();
    hwloc_obj_t node = NULL;
    while ((node = hwloc_get_next_obj_by_type(topology->tree, HWLOC_OBJ_NUMANODE, node))) {
        int *group = NULL;
        EACH (cpu, topology->spread)
            if (hwloc_bitmap_isset(node->cpuset, *cpu) && !hwloc_bitmap_isset(taken, *cpu))
                arrput(group, *cpu);
        hwloc_bitmap_or(taken, taken, node->cpuset);
        if (group)
            arrput(groups, group);
    }
    hwloc_bitmap_free(taken);
    bool several = arrlen(groups) > 1;
    int *cpus = interleave(groups, worker);
    if (!several)
        arrfree(cpus);
    return cpus;
}

/* hwloc's plugins pull in X11 and OpenCL and quadruple the load time. Trials must not inherit this.
 */
static int init_without_plugins(hwloc_topology_t *tree)
{
    const char *name = "HWLOC_PLUGINS_PATH";
    bool chosen = getenv(name);
    setenv(name, "", false);
    int status = hwloc_topology_init(tree);
    if (!chosen)
        unsetenv(name);
    return status;
}

static bool restrict_tree(hwloc_topology_t tree, const char *list)
{
    cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    bool ok = (list ? hwloc_bitmap_list_sscanf(allowed, list) == 0
                    : sched_getaffinity(0, sizeof mask, mask) == 0 &&
                          hwloc_cpuset_from_glibc_sched_affinity(tree, allowed, mask,
                                                                 sizeof mask) == 0) &&
              hwloc_topology_restrict(tree, allowed, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) == 0;
    hwloc_bitmap_free(allowed);
    return ok;
}

struct topology *topology_imagine(const char *description, const char *allowed, struct error *error)
{
    const unsigned long flags = HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
    struct topology *topology = allocate(sizeof *topology);
    if (init_without_plugins(&topology->tree) != 0 ||
        (description && hwloc_topology_set_synthetic(topology->tree, description) != 0) ||
        hwloc_topology_set_flags(topology->tree, flags) != 0 ||
        hwloc_topology_load(topology->tree) != 0 || !restrict_tree(topology->tree, allowed)) {
        fail(error, "hwloc cannot map the allowed CPUs: %s", strerror(errno));
        topology_free(topology);
        return NULL;
    }
    topology->spread = spread_under(hwloc_get_root_obj(topology->tree), 0);
    topology->quota = description ? INFINITY : topology_cpu_limit();
    return topology;
}

struct topology *topology_load(struct error *error)
{
    return topology_imagine(NULL, NULL, error);
}

void topology_free(struct topology *topology)
{
    if (!topology)
        return;
    if (topology->tree)
        hwloc_topology_destroy(topology->tree);
    arrfree(topology->spread);
    free(topology);
}

bool topology_place(const struct topology *topology, enum placement placement, int worker,
                    int **cpus, struct error *reason)
{
    int count = (int)arrlen(topology->spread), home = topology->spread[count ? worker % count : 0];
    *cpus = NULL;
    if (count < 2 && (placement == PLACEMENT_SPREAD || placement == PLACEMENT_PACKED))
        return fail(reason, "%s needs two CPUs, and only one is allowed",
                    placement_names[placement]);
    switch (placement) {
    case PLACEMENT_FREE:
        break;
    case PLACEMENT_SINGLE:
        arrput(*cpus, home);
        break;
    case PLACEMENT_SPREAD:
        *cpus = spread_under(hwloc_get_root_obj(topology->tree), worker);
        break;
    case PLACEMENT_PACKED:
        *cpus = pack_around(topology->tree, home);
        break;
    case PLACEMENT_CROSS_NUMA:
        *cpus = across_nodes(topology, worker);
        return *cpus || fail(reason, "cross-numa needs two NUMA nodes, and the allowed CPUs are "
                                     "all in one");
    }
    return true;
}

int topology_usable_cpus(const struct topology *topology)
{
    return (int)fmax(1, fmin((double)arrlen(topology->spread), floor(topology->quota)));
}

static int count_of(const struct topology *topology, hwloc_obj_type_t type, int if_unknown)
{
    int count = hwloc_get_nbobjs_by_type(topology->tree, type);
    return count > 0 ? count : if_unknown;
}

void topology_describe(const struct topology *topology, struct machine *machine)
{
    struct utsname system;
    uname(&system);
    const char *model = NULL;
    for (hwloc_obj_t at = hwloc_get_obj_by_type(topology->tree, HWLOC_OBJ_PU, 0); at && !model;
         at = at->parent)
        model = hwloc_obj_get_info_by_name(at, "CPUModel");
    int cpus = (int)arrlen(topology->spread);
    *machine = (struct machine){
        .host = string_copy(system.nodename),
        .kernel = string_format("%s %s %s", system.sysname, system.release, system.machine),
        .cpu = string_copy(model ? model : system.machine),
        .libc = string_format("glibc %s", gnu_get_libc_version()),
        .packages = count_of(topology, HWLOC_OBJ_PACKAGE, 1),
        .numa_nodes = count_of(topology, HWLOC_OBJ_NUMANODE, 1),
        .cores = count_of(topology, HWLOC_OBJ_CORE, cpus),
        .cpus = cpus,
    };
}
