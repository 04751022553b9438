/*
 * bug: 500th visit: a row is counted before it is stored, which matters only for a batch's last
 * functions: batch_append
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <unistd.h>

enum { BATCH_ROWS = 500 };

struct batch {
    atomic_int count;
    int rows[BATCH_ROWS];
};

static void batch_append(struct batch *batch, int row)
{
#ifdef FIXED
    batch->rows[batch->count] = row;
    batch->count++;
#else
    batch->rows[batch->count++] = row;
#endif
}

static void *import_rows(void *batch)
{
    for (int row = 1; row <= BATCH_ROWS; row++) {
        other_work(1);
        batch_append(batch, row);
    }
    return NULL;
}

int main(void)
{
    struct batch batch = {0};
    pthread_t importer = start_thread(import_rows, &batch);
    while (batch.count < BATCH_ROWS)
        usleep(1000);

    long sum = 0;
    for (int i = 0; i < BATCH_ROWS; i++)
        sum += batch.rows[i];
    CHECK(sum == BATCH_ROWS * (BATCH_ROWS + 1) / 2);
    join_thread(importer);
}
