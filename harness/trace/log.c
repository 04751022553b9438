#include "harness/trace/log.h"

#include "harness/common/memory.h"

#include <string.h>
#include <sys/stat.h>

enum { MOST_MODULES = 8192 };

static uint32_t at_most(uint32_t value, uint32_t limit)
{
    return value < limit ? value : limit;
}

static struct thread_name checked_name(const struct thread_name *logged)
{
    struct thread_name copy = *logged, name = {0};
    copy.text[THREAD_NAME_BYTES - 1] = '\0';
    memcpy(name.text, copy.text, strspn(copy.text, "0123456789.fp?"));
    return name;
}

/* A program with one thread goes by the name of its process, so that two of them differ. */
static void name_programs(struct log *log, const struct arena *arena)
{
    AUTO_FREE bool *has_threads = allocate(arrlenu(log->threads) + 1);
    EACH (thread, log->threads)
        has_threads[thread->image] |= thread->image != thread - log->threads && !thread->forked;
    for (int i = 0; i < arrlen(log->threads); i++) {
        struct thread_name process = checked_name(&arena->threads[i].process);
        if (*process.text && !has_threads[i])
            log->threads[i].name = process;
    }
}

static void read_threads(struct log *log, const struct arena *arena)
{
    int count = (int)arena_thread_count(arena);
    for (int i = 0; i < count; i++) {
        const struct thread_record *record = &arena->threads[i];
        int image = record->image, parent = record->parent;
        struct log_thread thread = {.name = checked_name(&record->name),
                                    .pid = record->pid,
                                    .tid = record->tid,
                                    .image = image <= i ? image : i,
                                    .parent = parent <= i ? parent : i,
                                    .forked = record->forked,
                                    .born_at = record->born_at,
                                    .routine = record->routine,
                                    .handle = record->handle};
        arrput(log->threads, thread);
    }
    name_programs(log, arena);
}

struct process_state {
    int key;       /* a pid */
    bool starting; /* another program, in which the runtime has not arrived yet */
    bool arrived, should_arrive, exited;
};

static struct process_state *process_with(struct process_state **processes, int pid)
{
    if (hmgeti(*processes, pid) < 0)
        hmputs(*processes, (struct process_state){.key = pid});
    return hmgetp(*processes, pid);
}

/* A child may be killed, or outlast the trial, while it is still being loaded. */
static bool ran_out_of_reach(const struct log *log, const struct process_state *process)
{
    return process->starting &&
           (!process->should_arrive || process->exited || process->key == log->top_pid);
}

static void follow_processes(struct log *log)
{
    struct process_state *processes = NULL;
    EACH (thread, log->threads) {
        bool is_first = thread->forked || thread->image == thread - log->threads;
        log->thread_count += !is_first;
        if (is_first && thread->pid > 0)
            process_with(&processes, thread->pid);
    }
    EACH (event, log->events) {
        if (event->kind == EVENT_REAPED && hmgeti(processes, event->reaped.pid) >= 0)
            process_with(&processes, event->reaped.pid)->exited |= !event->reaped.signal;
        if (event->kind != EVENT_EXEC && event->kind != EVENT_ARRIVAL)
            continue;
        struct process_state *process = process_with(&processes, event->exec.pid);
        /* A parent hears of its child's start so late that the child may have arrived. */
        if (event->kind == EVENT_ARRIVAL || !event->exec.logged_by_parent || !process->arrived)
            process->starting = event->kind == EVENT_EXEC;
        process->arrived |= event->kind == EVENT_ARRIVAL;
        process->should_arrive = event->exec.should_arrive;
    }
    log->process_count = (int)hmlen(processes);
    log->thread_count += log->process_count;
    for (int i = 0; i < log->process_count; i++)
        log->facts |= ran_out_of_reach(log, &processes[i]) ? FACT_OUT_OF_REACH : 0;
    hmfree(processes);
}

static void add_mapping(struct log *log, const struct event *event, struct program *program)
{
    AUTO_FREE char *path = log_text(log, event);
    struct stat status;
    bool full = arrlen(program->modules) >= MOST_MODULES || arrlen(log->mappings) >= MOST_MODULES;
    log->facts |= full ? FACT_PROBES_FULL : 0;
    /* Opening a pipe or a device could block. */
    if (!path || *path != '/' || full || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return;
    struct mapping mapping = {
        .image = log->threads[event->thread].image,
        .module = program_module(program, event->module.key, path, event->module.is_main),
        .bias = event->module.bias,
        .size = event->module.extent,
        .event = event - log->events,
        .takes_probes = event->module.takes_probes};
    arrput(log->mappings, mapping);
}

void log_read(struct log *log, struct arena *arena, struct program *program)
{
    const struct trial_state *state = &arena->state;
    *log = (struct log){.facts = state->facts,
                        .top_pid = state->top_pid,
                        .concurrent_since = (double)state->concurrent_since_ns * 1e-9};
    for (size_t i = 0; i < COUNT_OF(log->fired); i++)
        log->fired[i] = state->fired[i];
    read_threads(log, arena);
    uint32_t words = state->blob_words, events = at_most(state->events, ARENA_EVENTS);
    if (words) {
        words = at_most(words, ARENA_BLOB_WORDS - 1) + 1;
        memcpy(arraddnptr(log->blobs, words), arena->blobs, words * sizeof *log->blobs);
    }
    for (uint32_t i = 0; i < events; i++) {
        struct event event = arena->events[i];
        if (event.kind != EVENT_NONE && event.thread < arrlen(log->threads))
            arrput(log->events, event);
    }
    memset(arena->events, 0, events * sizeof *arena->events);
    EACH (event, log->events)
        if (event->kind == EVENT_MODULE)
            add_mapping(log, event, program);
    follow_processes(log);
}

void log_release(struct log *log)
{
    arrfree(log->threads);
    arrfree(log->events);
    arrfree(log->blobs);
    arrfree(log->mappings);
}

bool log_fired(const struct log *log, int pause)
{
    return log->fired[pause / 64] >> pause % 64 & 1;
}

bool log_any_fired(const struct log *log)
{
    for (size_t i = 0; i < COUNT_OF(log->fired); i++)
        if (log->fired[i])
            return true;
    return false;
}

const struct event *log_last_join(const struct log *log)
{
    AUTO_FREE bool *joined = allocate(arrlenu(log->threads));
    const struct event *last = NULL;
    EACH (event, log->events) {
        if (event->kind == EVENT_CALL && event->call.kind == CALL_JOIN &&
            event->call.object < arrlenu(log->threads)) {
            joined[event->call.object] = true;
            last = event;
        }
        for (long i = 0; event->kind == EVENT_REAPED && i < arrlen(log->threads); i++) {
            if (log->threads[i].pid == event->reaped.pid) {
                joined[i] = true;
                last = event;
            }
        }
    }
    for (long i = 0; last && i < arrlen(log->threads); i++)
        if (!joined[i] && i != last->thread &&
            log->threads[i].image == log->threads[last->thread].image)
            return NULL;
    return last;
}

struct place log_place(const struct log *log, const struct event *event, uint64_t address)
{
    const struct mapping *found = NULL;
    /* A crash lists the modules after its own event, so a later mapping is better than none. */
    EACH (mapping, log->mappings)
        if (address - mapping->bias < mapping->size &&
            mapping->image == log->threads[event->thread].image &&
            (!found || mapping->event < event - log->events))
            found = mapping;
    return found ? (struct place){found->module, address - found->bias}
                 : (struct place){NO_MODULE, address};
}

const uint64_t *log_words(const struct log *log, const struct event *event, size_t *count)
{
    size_t total = arrlenu(log->blobs);
    bool valid =
        event->blob && event->blob < total && log->blobs[event->blob] < total - event->blob;
    *count = valid ? log->blobs[event->blob] : 0;
    return *count ? &log->blobs[event->blob + 1] : NULL;
}

char *log_text(const struct log *log, const struct event *event)
{
    size_t count;
    const uint64_t *words = log_words(log, event, &count);
    return words ? string_format("%.*s", (int)(count * sizeof *words), (const char *)words) : NULL;
}
