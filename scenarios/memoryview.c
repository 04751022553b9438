/*
 * Memoryviews without the GIL, after Cython. A view borrows its lock from a pool with a plain
 * counter, and has a plain reference count. The interpreter's one big lock used to guard both.
 * The `setup` function chooses what guards them now.
 */
#include <jostle.h>

#include <assert.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

enum { POOL_SIZE = 8 };

struct view {
    const char *bytes;
    pthread_mutex_t *lock;
    int references;
};

static pthread_mutex_t *pool[POOL_SIZE];
static int pool_used;

static pthread_mutex_t gil = PTHREAD_MUTEX_INITIALIZER;
static bool gil_enabled, free_threaded;

static pthread_mutex_t *lock_create(void)
{
    pthread_mutex_t *lock = malloc(sizeof *lock);
    assert(lock);
    pthread_mutex_init(lock, NULL);
    return lock;
}

static void lock_destroy(pthread_mutex_t *lock)
{
    int status = pthread_mutex_destroy(lock);
    assert(status == 0);
    free(lock);
}

static pthread_mutex_t *pool_take(void)
{
    return pool_used < POOL_SIZE ? pool[pool_used++] : NULL;
}

/* Keeps the locks in use at the front. False if `lock` is not one of them. */
static bool pool_give_back(pthread_mutex_t *lock)
{
    for (int i = 0; i < pool_used; i++) {
        if (pool[i] == lock) {
            pool_used--;
            pool[i] = pool[pool_used];
            pool[pool_used] = lock;
            return true;
        }
    }
    return false;
}

static struct view *view_create(const char *bytes, int references)
{
    struct view *view = malloc(sizeof *view);
    assert(view);
    pthread_mutex_t *lock = free_threaded ? NULL : pool_take();
    *view = (struct view){bytes, lock ? lock : lock_create(), references};
    return view;
}

static void view_dealloc(struct view *view)
{
    if (free_threaded || !pool_give_back(view->lock))
        lock_destroy(view->lock);
    free(view);
}

static void view_count(struct view *view, int change)
{
    int before;
    if (free_threaded) {
        before = __atomic_fetch_add(&view->references, change, __ATOMIC_ACQ_REL);
    } else {
        before = view->references;
        view->references = before + change;
    }
    assert(before > 0);
    if (before + change == 0)
        view_dealloc(view);
}

static char view_first(struct view *view)
{
    int status = pthread_mutex_lock(view->lock);
    assert(status == 0);
    char first = view->bytes[0];
    pthread_mutex_unlock(view->lock);
    return first;
}

static void interpreter_enter(void)
{
    if (gil_enabled)
        pthread_mutex_lock(&gil);
}

static void interpreter_leave(void)
{
    if (gil_enabled)
        pthread_mutex_unlock(&gil);
}

/* Also makes the shared view, with a reference for each thread of `slice_shared_view`. */
JOSTLE_FUNCTION(load_without_gil)
{
    for (int i = 0; i < POOL_SIZE; i++)
        pool[i] = lock_create();
    call->state = view_create("shared", call->threads);
    return 0;
}

JOSTLE_FUNCTION(load_with_gil)
{
    gil_enabled = true;
    return load_without_gil(call);
}

/* Atomic counts, and a lock of its own for each view. */
JOSTLE_FUNCTION(load_free_threaded)
{
    free_threaded = true;
    return load_without_gil(call);
}

/* The threads share no object of their own here: only the pool. */
JOSTLE_FUNCTION(view_own_buffer)
{
    interpreter_enter();
    struct view *view = view_create("own", 1);
    char first = view_first(view);
    view_count(view, -1);
    interpreter_leave();
    assert(first == 'o');
    return 0;
}

JOSTLE_FUNCTION(slice_shared_view)
{
    struct view *view = call->state;
    interpreter_enter();
    view_count(view, +1);
    char first = view_first(view);
    bool last_use = call->iteration == call->iterations - 1;
    view_count(view, last_use ? -2 : -1);
    interpreter_leave();
    assert(first == 's');
    return 0;
}

JOSTLE_FUNCTION(unload)
{
    for (int i = 0; i < POOL_SIZE; i++)
        lock_destroy(pool[i]);
    return 0;
}
