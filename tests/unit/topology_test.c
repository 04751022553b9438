#include "harness/supervise/topology.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <libgen.h>
#include <math.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Numbered as Linux does it: the second hardware threads come after all the first. */
#define TWO_PACKAGES "pack:2 [numa] core:2 pu:2(indexes=0,4,1,5,2,6,3,7)"

static void placements_on_imagined_machines(void **state)
{
    (void)state;
    static const struct {
        const char *machine, *allowed;
        enum placement placement;
        int worker;
        const char *cpus; /* or part of the reason for refusing */
    } cases[] = {
        {TWO_PACKAGES, "0-7", PLACEMENT_FREE, 0, ""},
        {TWO_PACKAGES, "0-7", PLACEMENT_SPREAD, 0, "02134657"},
        {TWO_PACKAGES, "0-7", PLACEMENT_SPREAD, 1, "31647520"},
        {TWO_PACKAGES, "0-7", PLACEMENT_PACKED, 0, "04152637"},
        {TWO_PACKAGES, "0-7", PLACEMENT_PACKED, 3, "37260415"},
        {TWO_PACKAGES, "0-7", PLACEMENT_SINGLE, 1, "2"},
        {TWO_PACKAGES, "0-7", PLACEMENT_SINGLE, 8, "0"},
        {TWO_PACKAGES, "0-7", PLACEMENT_CROSS_NUMA, 0, "02134657"},
        {TWO_PACKAGES, "1,2,3,7", PLACEMENT_SPREAD, 0, "1237"},
        {TWO_PACKAGES, "1,2,3,7", PLACEMENT_SPREAD, 1, "3172"},
        {TWO_PACKAGES, "0,1,4", PLACEMENT_CROSS_NUMA, 0, "two NUMA nodes"},
        {TWO_PACKAGES, "5", PLACEMENT_SPREAD, 0, "two CPUs"},
        {TWO_PACKAGES, "5", PLACEMENT_PACKED, 0, "two CPUs"},
        {TWO_PACKAGES, "5", PLACEMENT_SINGLE, 3, "5"},
        {"pack:1 [numa] [numa] core:2 pu:1", "0-1", PLACEMENT_CROSS_NUMA, 0, "two NUMA nodes"},
        {"pu:4", "0-3", PLACEMENT_SPREAD, 1, "2301"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct topology *topology = topology_imagine(cases[i].machine, cases[i].allowed, &error);
        assert_non_null(topology);
        int *cpus;
        char digits[16] = "";
        if (topology_place(topology, cases[i].placement, cases[i].worker, &cpus, &error)) {
            EACH (cpu, cpus)
                digits[cpu - cpus] = (char)('0' + *cpu);
            assert_string_equal(digits, cases[i].cpus);
        } else {
            assert_true(*cases[i].cpus && strstr(error.text, cases[i].cpus));
        }
        arrfree(cpus);
        topology_free(topology);
    }
}

static void the_real_machine_is_cut_down_to_our_affinity(void **state)
{
    (void)state;
    cpu_set_t before, one;
    int cpu = sched_getcpu(), *cpus;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    unsetenv("HWLOC_PLUGINS_PATH");
    struct error error;
    struct topology *topology = topology_load(&error);
    sched_setaffinity(0, sizeof before, &before);

    assert_null(getenv("HWLOC_PLUGINS_PATH"));
    assert_int_equal(topology_usable_cpus(topology), 1);
    assert_true(topology_place(topology, PLACEMENT_SINGLE, 5, &cpus, &error));
    assert_int_equal(cpus[0], cpu);
    arrfree(cpus);
    topology_free(topology);
}

static void put(const char *path, const char *text)
{
    struct error error;
    AUTO_FREE char *copy = string_copy(path);
    assert_true(folder_create(dirname(copy), &error));
    assert_true(file_replace(path, text, strlen(text), &error));
}

static void the_tightest_cgroup_limit_counts(void **state)
{
    (void)state;
    put("v2/proc/self/cgroup", "0::/a/b\n");
    put("v2/sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    put("v2/sys/fs/cgroup/a/b/memory.max", "max\n");
    assert_true(isinf(topology_cpu_quota("v2")) && isinf(topology_memory_limit("v2")));
    put("v2/sys/fs/cgroup/a/cpu.max", "150000 100000\n");
    put("v2/sys/fs/cgroup/memory.max", "4096\n");
    assert_true(topology_cpu_quota("v2") == 1.5 && topology_memory_limit("v2") == 4096);

    put("v1/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/x\n3:memory:/docker/x\n");
    put("v1/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    put("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_true(isinf(topology_cpu_quota("v1")));
    put("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    put("v1/sys/fs/cgroup/memory/docker/x/memory.limit_in_bytes", "8192\n");
    assert_true(topology_cpu_quota("v1") == 4 && topology_memory_limit("v1") == 8192);
    folder_remove("v1");
    folder_remove("v2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(placements_on_imagined_machines),
        cmocka_unit_test(the_real_machine_is_cut_down_to_our_affinity),
        cmocka_unit_test(the_tightest_cgroup_limit_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
