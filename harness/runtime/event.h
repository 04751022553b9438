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
    EVENT_POINT,  /* a stack */
    EVENT_PAUSE,  /* a stack */
    EVENT_RESUME,
    EVENT_BIRTH,   /* the stack that allocated the block which the next event frees */
    EVENT_HANDLER, /* a stack */
    EVENT_KILL,
    EVENT_KILLED,
    EVENT_NAME, /* the path of a new file */
    EVENT_EXEC,
    EVENT_ARRIVAL,
    EVENT_MESSAGE,   /* its text */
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
        } access;
        struct {
            uint64_t object; /* a lock, a block, a descriptor or the index of a thread */
            uint64_t caller; /* the return address */
            uint32_t size;   /* of a block */
            uint8_t kind;    /* enum call */
        } call;
        struct {
            uint8_t kind; /* a site_kind that has no address */
            uint8_t after;
        } point;
        struct {
            uint64_t address; /* that the thread is about to touch, or 0 */
            int32_t index;    /* in the plan */
            uint32_t visit;
        } pause;
        struct {
            int32_t index; /* in the plan */
            uint32_t microseconds;
            uint8_t out_of_time;
        } resume;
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
            int32_t pid; /* a child that died of SIGKILL */
        } killed;
        struct {
            uint64_t hash; /* of a file or a port */
            uint8_t is_new_file;
        } name;
        /* A process starts another program. EVENT_ARRIVAL: it has the runtime, or the exec failed.
         */
        struct {
            int32_t pid;
            uint8_t logged_by_parent;
        } exec;
        struct {
            uint64_t address; /* in the block that it is about, or 0 */
        } message;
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
