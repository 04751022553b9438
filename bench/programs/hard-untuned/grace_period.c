/*
 * bug: three threads: a reader joins a phase that has ended, and the next writer overlooks it
 * functions: enter_reader wait_for_readers
 * object: readers
 * lines: A B C
 * flags: -O2
 */
#include "../testing.h"

#include <sched.h>
#include <stdatomic.h>

struct certificate {
    long key; /* 0 once it is wiped */
};

static struct certificate certificates[3] = {{101}, {202}, {303}};
static _Atomic(struct certificate *) current = &certificates[0];
static pthread_mutex_t writer_lock = PTHREAD_MUTEX_INITIALIZER;

/* New readers count themselves in the other phase, so they cannot starve a writer. */
static atomic_int phase, readers[2];

static int enter_reader(void)
{
    int joined = phase; /* cause: A */
    readers[joined]++;  /* cause: B */
    return joined;
}

static void leave_reader(int joined)
{
    readers[joined]--;
}

static void wait_for_readers(void)
{
    int ended = atomic_fetch_xor(&phase, 1);
    while (readers[ended] != 0) /* cause: C */
        sched_yield();
}

static void install_certificate(struct certificate *fresh)
{
    pthread_mutex_lock(&writer_lock);
    struct certificate *old = atomic_exchange(&current, fresh);
    wait_for_readers();
#ifdef FIXED
    wait_for_readers();
#endif
    pthread_mutex_unlock(&writer_lock);
    old->key = 0;
}

static void *shake_hands(void *unused)
{
    int joined = enter_reader();
    struct certificate *certificate = current;
    other_work(3);
    CHECK(certificate->key != 0);
    leave_reader(joined);
    return unused;
}

static void *renew_on_schedule(void *unused)
{
    other_work(100);
    install_certificate(&certificates[1]);
    return unused;
}

static void *reload_on_request(void *unused)
{
    other_work(300);
    install_certificate(&certificates[2]);
    return unused;
}

int main(void)
{
    pthread_t client = start_thread(shake_hands, NULL);
    pthread_t renewal = start_thread(renew_on_schedule, NULL);
    pthread_t reload = start_thread(reload_on_request, NULL);
    join_thread(client);
    join_thread(renewal);
    join_thread(reload);
    CHECK(current->key != 0);
}
