/* The CPUs that the user allowed, and which of them a placement gives to each thread. */
#pragma once

#include "harness/common/error.h"
#include "harness/scenario/cell.h"

struct topology;

struct topology *topology_load(struct error *error);
void topology_free(struct topology *topology);

/*
 * Kernel CPU numbers, as an stb_ds array for the caller to free: a trial's nth thread gets entry n,
 * wrapping round. Empty for PLACEMENT_FREE. Different workers get different CPUs where the
 * placement leaves a choice. Fails, with the reason, if this machine cannot give the placement.
 */
bool topology_place(const struct topology *topology, enum placement placement, int worker,
                    int **cpus, struct error *reason);

/* How many CPUs can be busy at once: those allowed, capped by a cgroup or Slurm. At least 1. */
int topology_usable_cpus(const struct topology *topology);

/* Bytes that trials may use: what is available, capped by a cgroup or Slurm. */
uint64_t topology_usable_memory(void);

/* How many more threads and processes our user and our cgroup may start, up to `wanted`. */
double topology_free_tasks(double wanted);

void topology_describe(const struct topology *topology, struct machine *machine);

/* An imaginary machine in hwloc's synthetic notation, cut down to a CPU list such as "0-3,8". */
struct topology *topology_imagine(const char *description, const char *allowed,
                                  struct error *error);

/* CPUs' worth of time that our cgroup and our Slurm job may use; INFINITY if there is no limit. */
double topology_cpu_limit(void);

/*
 * The tightest limit on our cgroup, v1 or v2, and those above it; INFINITY if there is none. `root`
 * is the folder that holds proc and sys: "" for the real ones.
 */
double topology_cpu_quota(const char *root);
double topology_memory_limit(const char *root);
