/*
 * bug: lock order: moves in opposite directions lock the same two folders in opposite orders
 * functions: move_file
 * flags: -O2
 */
#include "../testing.h"

struct folder {
    pthread_mutex_t lock;
    int id, files;
};

static struct folder inbox = {PTHREAD_MUTEX_INITIALIZER, 1, 10};
static struct folder archive = {PTHREAD_MUTEX_INITIALIZER, 2, 10};

static void move_file(struct folder *from, struct folder *to)
{
#ifdef FIXED
    pthread_mutex_lock(from->id < to->id ? &from->lock : &to->lock);
    pthread_mutex_lock(from->id < to->id ? &to->lock : &from->lock);
#else
    pthread_mutex_lock(&from->lock);
    pthread_mutex_lock(&to->lock);
#endif
    from->files--;
    to->files++;
    pthread_mutex_unlock(&to->lock);
    pthread_mutex_unlock(&from->lock);
}

static void *tidy_inbox(void *unused)
{
    other_work(600);
    move_file(&inbox, &archive);
    return unused;
}

int main(void)
{
    move_file(&inbox, &archive);
    pthread_t tidier = start_thread(tidy_inbox, NULL);
    other_work(20);
    move_file(&archive, &inbox);
    join_thread(tidier);
    CHECK(inbox.files == 9 && archive.files == 11);
}
