/* What a trial logs. A trial can scribble on it, so truth values are bytes and not bool. */
#pragma once

#include <stdint.h>

/* Each kind fills in the member of its name. The comments say what its blob holds. */
enum event_kind {
    EVENT_NONE,
    EVENT_MODULE, /* its path */
    EVENT_PAGES,  /* a bit for each page of code that ran */
    EVENT_ENTRY,
    EVENT_ACCESS, /* a stack */
    EVENT_CALL,   /* a stack */
    EVENT_HAND_OVER,
    EVENT_TOTAL,
    EVENT_SHARING,
    EVENT_POINT, /* a stack */
    EVENT_PAUSE, /* a stack */
    EVENT_RESUME,
    EVENT_OVERTAKING,
    EVENT_BIRTH,   /* the stack that allocated the block which the next event frees */
    EVENT_HANDLER, /* a stack */
    EVENT_KILL,
    EVENT_REAPED,
    EVENT_NAME, /* the path of a new file */
    EVENT_FILE, /* its name */
    EVENT_EXEC,
    EVENT_ARRIVAL,
    EVENT_MESSAGE, /* its text */
    EVENT_LATE_USE,
    EVENT_PAST,      /* the stack that allocated or freed the block of that use */
    EVENT_REGISTERS, /* those of the crashing thread */
    EVENT_CRASH,     /* a stack */
    EVENT_STUCK,     /* a stack */
};

struct event {
    _Atomic uint8_t kind; /* written last */
    uint16_t thread;
    uint32_t blob; /* index of a count of words, which follow it; 0 for none */
    union {
        struct {
            uint64_t key, bias;
            uint32_t extent;
            uint8_t is_main;
            uint8_t takes_probes; /* in this process */
        } module;
        struct {
            uint64_t module, offset; /* its key, and where the first page lies in it */
        } pages;
        struct {
            uint64_t function; /* that ran for the first time */
        } entry;
        struct {
            uint64_t address; /* what an instruction touches, or the first argument of a call */
            uint64_t source;  /* the second argument */
            uint32_t size;    /* of the ranges at those two */
            int32_t site;
            uint32_t visit;
        } access;
        struct {
            uint64_t object; /* a lock, a block, a descriptor, a file's hash or a thread's index */
            uint64_t caller; /* the return address */
            uint32_t size;   /* of a block */
            uint32_t visit;
            uint8_t kind; /* enum call */
        } call;
        /* An access that was not logged, to bytes that this thread's last event has touched. */
        struct {
            uint64_t address;
            int32_t site;
            uint32_t visit;
            uint32_t epoch; /* how many events had been logged when its thread last synchronised */
            uint16_t thread;
            uint8_t wrote;
        } hand_over;
        /* How often a thread has visited a site of which it logged only a sample. */
        struct {
            uint64_t caller; /* for a call, as there; else 0 */
            int32_t site;
            uint32_t visits;
            uint8_t call;
        } total;
        /* Memory that other processes can map too. */
        struct {
            uint64_t start, size;
            uint64_t identity; /* of its first byte, the same in each of them */
        } sharing;
        struct {
            uint8_t kind; /* a site_kind that has no address */
            uint8_t after;
        } point;
        struct {
            uint64_t address;  /* that the thread is about to touch, or 0 */
            uint64_t argument; /* the first one of an import or of `close`, before the call */
            uint32_t size;     /* of the range there, or 0 */
            int32_t site;
            int32_t index; /* in the plan */
            uint32_t visit;
        } pause;
        struct {
            int32_t index; /* in the plan */
            uint32_t microseconds;
            uint8_t out_of_time;
        } resume;
        /* A load got what memory held before the thread's last pause, which has since changed. */
        struct {
            uint64_t address;
            int32_t site;
        } overtaking;
        struct {
            uint64_t block;
            uint32_t thread; /* that allocated it */
        } birth;
        struct {
            uint64_t before, after; /* the functions */
            int32_t signal;
            uint8_t found_later; /* no wrapper saw the change */
        } handler;
        struct {
            int32_t pid; /* whom a SIGKILL is sent to, as kill takes it */
            uint8_t is_own;
        } kill;
        struct {
            int32_t pid, signal; /* a child that was waited for, and what it died of, or 0 */
        } reaped;
        struct {
            uint64_t hash; /* of a file or a port */
            uint8_t is_new_file;
        } name;
        struct {
            uint64_t hash; /* by which the calls that follow know it */
        } file;
        /* A process starts another program. EVENT_ARRIVAL: it has the runtime, or the exec failed.
         */
        struct {
            int32_t pid;
            uint8_t logged_by_parent;
            uint8_t should_arrive; /* nothing was seen that would keep the runtime out */
        } exec;
        struct {
            uint64_t address; /* in the block that it is about, or 0 */
        } message;
        /* A probe caught the thread about to touch a freed block; its crash follows. */
        struct {
            uint64_t address;
            int32_t site;
            uint8_t writes;
        } late_use;
        struct {
            uint32_t thread;
            uint8_t freed;
        } past;
        struct {
            uint64_t pc, address; /* the second is that of a fault */
            int32_t signal, pid;
            uint8_t is_fault;
        } crash;
        /* A thread of a trial that hangs. */
        struct {
            uint64_t object; /* what it waits for */
            int32_t owner;   /* the tid that holds that lock, or 0 */
            uint8_t call;    /* enum call */
        } stuck;
    };
};
