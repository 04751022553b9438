/* The limits that hwloc cannot see: those of a cgroup, a Slurm job or the user. */
#include "harness/supervise/topology.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <dirent.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static char *read_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    struct error ignored;
    size_t length;
    return file_read(path, 1 << 20, &length, &ignored);
}

/* The first or second number in a file. No file, "max" and -1 all mean that there is no limit. */
static double read_number(const char *folder, const char *name, bool second)
{
    AUTO_FREE char *text = read_text(folder, name);
    const char *start = text && second ? strchr(text, ' ') : text;
    double number = start ? strtod(start, NULL) : 0;
    return number > 0 ? number : INFINITY;
}

/* With no files this is NaN, which fmin passes over. */
static double quota_of(const char *folder)
{
    return fmin(read_number(folder, "cpu.max", false) / read_number(folder, "cpu.max", true),
                read_number(folder, "cpu.cfs_quota_us", false) /
                    read_number(folder, "cpu.cfs_period_us", false));
}

static double memory_of(const char *folder)
{
    return fmin(read_number(folder, "memory.max", false),
                read_number(folder, "memory.limit_in_bytes", false));
}

/* Going up also covers a container that sees its own cgroup mounted at the top. */
static double tightest(const char *root, const char *controller, double (*limit_of)(const char *))
{
    AUTO_FREE char *groups = read_text(root, "proc/self/cgroup");
    AUTO_FREE char *wanted = string_format(",%s,", controller);
    double limit = INFINITY;
    for (char *rest = groups, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        AUTO_FREE char *listed = string_format(",%s,", controllers);
        if (*controllers && !strstr(listed, wanted))
            continue;
        for (char *cut = strchr(line, 0); cut; cut = strrchr(line, '/')) {
            *cut = 0;
            AUTO_FREE char *folder =
                string_format("%s/sys/fs/cgroup/%s%s", root, *controllers ? controller : "", line);
            limit = fmin(limit, limit_of(folder));
        }
    }
    return limit;
}

double topology_cpu_quota(const char *root)
{
    return tightest(root, "cpu", quota_of);
}

double topology_memory_limit(const char *root)
{
    return tightest(root, "memory", memory_of);
}

/* Not every cluster enforces what it allots. */
static double slurm_allotment(const char *variable)
{
    double amount = strtod(getenv(variable) ?: "", NULL);
    return amount > 0 ? amount : INFINITY;
}

double topology_cpu_limit(void)
{
    return fmin(topology_cpu_quota(""), slurm_allotment("SLURM_CPUS_ON_NODE"));
}

uint64_t topology_usable_memory(void)
{
    AUTO_FREE char *info = read_text("/proc", "meminfo");
    const char *line = info ? strstr(info, "MemAvailable:") : NULL;
    double available = line ? strtod(strchr(line, ':') + 1, NULL) * 1024
                            : (double)sysconf(_SC_AVPHYS_PAGES) * getpagesize();
    double megabytes =
        fmin(slurm_allotment("SLURM_MEM_PER_NODE"),
             slurm_allotment("SLURM_MEM_PER_CPU") * slurm_allotment("SLURM_CPUS_ON_NODE"));
    return (uint64_t)fmin(fmin(available, megabytes * (1 << 20)), topology_memory_limit(""));
}

static double tasks_left_in(const char *folder)
{
    double most = read_number(folder, "pids.max", false);
    return isinf(most) ? most : most - fmin(most, read_number(folder, "pids.current", false));
}

static double number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtod(found + strlen(label), NULL) : -1;
}

static double tasks_of_user(void)
{
    double tasks = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        AUTO_FREE char *folder = string_format("/proc/%s", entry->d_name);
        AUTO_FREE char *status =
            strtol(entry->d_name, NULL, 10) ? read_text(folder, "status") : NULL;
        if (number_after(status, "\nUid:") == getuid())
            tasks += number_after(status, "\nThreads:");
    }
    if (processes)
        closedir(processes);
    return tasks;
}

double topology_free_tasks(double wanted)
{
    double room = fmin(wanted, tightest("", "pids", tasks_left_in));
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return room;
    /* Counting takes milliseconds, and is needless if the limit has room for everybody's tasks. */
    AUTO_FREE char *load = read_text("/proc", "loadavg");
    if ((double)limit.rlim_cur - number_after(load, "/") >= room)
        return room;
    return fmin(room, (double)limit.rlim_cur - tasks_of_user());
}
