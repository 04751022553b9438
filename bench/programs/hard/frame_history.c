/*
 * bug: late round: a row is written after the unlock, and in frame 385 of 400 the table moves
 * functions: record_audio begin_frame grow_history
 * object: rows
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <string.h>

enum { FRAMES = 400, FIRST_CAPACITY = 384, SAMPLES_PER_FRAME = 800 };

struct row {
    long frame, triangles, samples;
};

static pthread_mutex_t history_lock = PTHREAD_MUTEX_INITIALIZER;
static struct row *rows;
static int row_count, capacity;
static pthread_barrier_t frame_end;

static void grow_history(void)
{
    capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
    struct row *larger = calloc(capacity, sizeof *larger);
    CHECK(larger);
    if (rows)
        memcpy(larger, rows, row_count * sizeof *rows); /* cause: B */
    free(rows);
    rows = larger;
}

static void begin_frame(int frame, long triangles)
{
    pthread_mutex_lock(&history_lock);
    if (row_count == capacity)
        grow_history();
    rows[row_count++] = (struct row){.frame = frame, .triangles = triangles};
    pthread_mutex_unlock(&history_lock);
}

static void record_audio(int frame, long samples)
{
    pthread_mutex_lock(&history_lock);
    struct row *row = &rows[frame];
#ifdef FIXED
    row->samples = samples;
    pthread_mutex_unlock(&history_lock);
#else
    pthread_mutex_unlock(&history_lock);
    row->samples = samples; /* cause: A */
#endif
}

/* Sound is mixed one frame behind the picture. */
static void *mix_audio(void *unused)
{
    for (int frame = 0; frame < FRAMES; frame++) {
        pthread_barrier_wait(&frame_end);
        other_work(500);
        record_audio(frame, SAMPLES_PER_FRAME);
    }
    return unused;
}

int main(void)
{
    pthread_barrier_init(&frame_end, NULL, 2);
    pthread_t mixer = start_thread(mix_audio, NULL);
    for (int frame = 0; frame < FRAMES; frame++) {
        other_work(3200);
        begin_frame(frame, 1000 + frame);
        other_work(3200);
        pthread_barrier_wait(&frame_end);
    }
    join_thread(mixer);
    for (int frame = 0; frame < FRAMES; frame++)
        CHECK(rows[frame].frame == frame && rows[frame].samples == SAMPLES_PER_FRAME);
    free(rows);
}
