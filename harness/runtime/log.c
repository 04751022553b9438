/* The event log. Lock-free, and safe in signal handlers. */
#include "harness/runtime/runtime.h"

/* A flood of routine events must leave room for the failure. */
enum { EVENTS_KEPT_BACK = 8192, BLOB_WORDS_KEPT_BACK = ARENA_BLOB_WORDS / 4, TEXT_BYTES = 4096 };

void log_fact(enum fact fact)
{
    if ((process.arena->state.facts & fact) != fact)
        process.arena->state.facts |= fact;
}

/* The failure may use all of the log, and the rare events that explain it more than a flood may. */
static uint32_t rooms_left_by(enum event_kind kind, enum call call)
{
    if (kind == EVENT_MODULE || kind >= EVENT_MESSAGE)
        return 0;
    if (kind == EVENT_CALL)
        return call == CALL_SETENV || call == CALL_DLCLOSE || call == CALL_FORK ? 1 : 2;
    bool is_routine = kind == EVENT_ACCESS || kind == EVENT_HAND_OVER || kind == EVENT_TOTAL ||
                      kind == EVENT_BIRTH || kind == EVENT_FILE;
    return is_routine ? 2 : 1;
}

bool log_has_room(uint32_t words_kept_back)
{
    bool has_room = process.arena->state.blob_words < ARENA_BLOB_WORDS - words_kept_back;
    if (!has_room)
        log_fact(FACT_LOG_FULL);
    return has_room;
}

bool log_has_room_for_blocks(void)
{
    return log_has_room(BLOB_WORDS_KEPT_BACK * 3 / 2);
}

void log_event(enum event_kind kind, struct event event)
{
    OWN_WORK;
    struct arena *arena = process.arena;
    if (arena->state.events >=
        ARENA_EVENTS - rooms_left_by(kind, event.call.kind) * EVENTS_KEPT_BACK) {
        log_fact(FACT_LOG_FULL);
        return;
    }
    event.thread = thread_index();
    uint32_t index = arena->state.events++;
    if (index >= ARENA_EVENTS) {
        log_fact(FACT_LOG_FULL);
        return;
    }
    arena->events[index] = event;
    atomic_store_explicit(&arena->events[index].kind, kind, memory_order_release);
}

uint32_t log_reserve(size_t words)
{
    OWN_WORK;
    struct arena *arena = process.arena;
    uint32_t blob = arena->state.blob_words < ARENA_BLOB_WORDS
                        ? atomic_fetch_add(&arena->state.blob_words, words + 1) + 1
                        : ARENA_BLOB_WORDS;
    if (blob + words + 1 > ARENA_BLOB_WORDS) {
        log_fact(FACT_LOG_FULL);
        return 0;
    }
    arena->blobs[blob] = 0;
    return blob;
}

uint32_t log_words(const uint64_t *words, size_t count)
{
    OWN_WORK;
    uint32_t blob = log_reserve(count);
    if (blob) {
        process.arena->blobs[blob] = count;
        memcpy(&process.arena->blobs[blob + 1], words, count * sizeof *words);
    }
    return blob;
}

uint32_t log_text(const char *prefix, const char *text)
{
    OWN_WORK;
    size_t head = strlen(prefix), tail = strlen(text);
    if (tail > TEXT_BYTES)
        tail = TEXT_BYTES;
    size_t words = (head + tail) / sizeof(uint64_t) + 1;
    uint32_t blob = log_reserve(words);
    if (blob) {
        uint64_t *start = &process.arena->blobs[blob];
        start[0] = words;
        start[words] = 0;
        memcpy(start + 1, prefix, head);
        memcpy((char *)(start + 1) + head, text, tail);
    }
    return blob;
}

uint32_t log_stack_if_detailed(const ucontext_t *interrupted)
{
    if (!(process.orders & ORDER_DETAIL) || !log_has_room(BLOB_WORDS_KEPT_BACK))
        return 0;
    uint64_t frames[32];
    stack_capture(frames, sizeof frames / sizeof *frames, interrupted);
    return log_words(frames + 1, frames[0]);
}

uint32_t log_stack(const ucontext_t *interrupted)
{
    uint32_t blob = log_reserve(STACK_DEPTH);
    if (blob)
        stack_capture(&process.arena->blobs[blob], STACK_DEPTH + 1, interrupted);
    return blob;
}
