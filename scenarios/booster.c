/*
 * Concurrent booster creation, after LightGBM. Every new booster sets up a static table of ranking
 * discounts, without a lock. Only the first call allocates, so a process has one chance to race.
 */
#include <jostle.h>

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { POSITIONS = 100, ROWS = 2000 };

struct vector {
    double *items;
    size_t size;
};

struct booster {
    double best_gain;
    double scores[ROWS];
};

static struct vector discounts;
static pthread_mutex_t creation_lock = PTHREAD_MUTEX_INITIALIZER;

static void vector_resize(struct vector *vector, size_t size)
{
    if (size <= vector->size)
        return;
    double *items = calloc(size, sizeof *items);
    assert(items);
    if (vector->size)
        memcpy(items, vector->items, vector->size * sizeof *items);
    free(vector->items);
    vector->items = items;
    vector->size = size;
}

static void ranking_init(void)
{
    vector_resize(&discounts, POSITIONS);
    for (int i = 0; i < POSITIONS; i++)
        discounts.items[i] = 1.0 / (i + 2);
}

static double ranking_best_gain(void)
{
    double gain = 0;
    for (int i = 0; i < POSITIONS; i++) {
        double discount = discounts.items[i];
        assert(discount > 0 && discount < 1);
        gain += discount;
    }
    return gain;
}

static struct booster *booster_create(void)
{
    struct booster *booster = calloc(1, sizeof *booster);
    assert(booster);
    ranking_init();
    booster->best_gain = ranking_best_gain();
    return booster;
}

/* Stands for the caller's handle, which is all that keeps a booster reachable. */
static _Thread_local struct booster *volatile handle;

JOSTLE_FUNCTION(create_and_forget)
{
    handle = booster_create();
    return 0;
}

/* As `setup`, this leaves the threads only stores of the values that the table already holds. */
JOSTLE_FUNCTION(create_and_free)
{
    handle = booster_create();
    free(handle);
    return 0;
}

JOSTLE_FUNCTION(create_under_mutex)
{
    pthread_mutex_lock(&creation_lock);
    handle = booster_create();
    pthread_mutex_unlock(&creation_lock);
    free(handle);
    return 0;
}
