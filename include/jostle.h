/*
 * The interface of a library workload: a shared library whose functions a scenario file names.
 * jostle calls `setup` once, then every actor `iterations` times on each of its threads, then
 * `check`. A function returns 0 to pass; any other value fails the trial. Nothing needs linking.
 */
#ifndef JOSTLE_H
#define JOSTLE_H

struct jostle_call {
    void *state;    /* set it in `setup`; actors and `check` receive it */
    int thread;     /* which of this actor's threads is calling, from 0 */
    int threads;    /* how many threads run this actor; in `setup` and `check`, all actors */
    long iteration; /* from 0 */
    long iterations;
};

#ifdef __cplusplus
#define JOSTLE_LINKAGE extern "C"
#else
#define JOSTLE_LINKAGE
#endif

/* Begins the definition of an exported workload function, whose argument is `call`. */
#define JOSTLE_FUNCTION(name)                                                                      \
    JOSTLE_LINKAGE __attribute__((visibility("default"))) int name(struct jostle_call *call);      \
    int name(__attribute__((unused)) struct jostle_call *call)

#endif
