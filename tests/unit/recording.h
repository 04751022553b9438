/* Logs as the runtime writes them, made with no process. */
#pragma once

#include "harness/common/memory.h"
#include "harness/trace/trace.h"

enum { LOAD, STORE, EXCHANGE }; /* the sites */
enum { BIAS = 0x400000, LOCK = 0x1000, DATA = 0x2000, MOST_THREADS = 6 };

struct recording {
    struct program program;
    struct log log;
    struct trace trace;
};

static inline void begin(struct recording *recording)
{
    static const uint8_t flags[] = {INSTRUCTION_READS, INSTRUCTION_WRITES,
                                    INSTRUCTION_READS | INSTRUCTION_WRITES | INSTRUCTION_ATOMIC |
                                        INSTRUCTION_EXCHANGES};
    *recording = (struct recording){0};
    program_module(&recording->program, 1, "/proc/self/exe", true);
    for (uint32_t i = 0; i < COUNT_OF(flags); i++)
        program_site(&recording->program,
                     (struct site){.instruction = {.offset = i, .flags = flags[i], .size = 4}});
    arrput(recording->log.mappings, ((struct mapping){.bias = BIAS, .size = 1 << 20}));
    arrput(recording->log.threads, ((struct log_thread){.name.text = "0", .pid = 1}));
}

static inline void end(struct recording *recording)
{
    if (recording->trace.clocks)
        if (recording->trace.clocks)
            trace_release(&recording->trace);
    log_release(&recording->log);
    program_release(&recording->program);
}

/* These return the index of the event. */
static inline long record(struct recording *recording, int thread, enum event_kind kind,
                          struct event event)
{
    event.kind = kind;
    event.thread = (uint16_t)thread;
    arrput(recording->log.events, event);
    return arrlen(recording->log.events) - 1;
}

static inline long touch(struct recording *recording, int thread, int site, uint64_t address)
{
    return record(recording, thread, EVENT_ACCESS,
                  (struct event){.access = {.address = address, .site = site, .visit = 1}});
}

static inline long call(struct recording *recording, int thread, enum call kind, uint64_t object)
{
    return record(recording, thread, EVENT_CALL,
                  (struct event){
                      .call = {.object = object, .caller = BIAS + kind, .visit = 1, .kind = kind}});
}

static inline int start(struct recording *recording, int parent, int pid)
{
    int child = (int)arrlen(recording->log.threads);
    uint32_t born_at = (uint32_t)call(recording, parent, CALL_CREATE, child) + 1;
    arrput(
        recording->log.threads,
        ((struct log_thread){.name.text = "1", .pid = pid, .parent = parent, .born_at = born_at}));
    return child;
}
