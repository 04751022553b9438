/* One small bug for each diagnosis. The argument names the one to run. */
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;

static void *run(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static void together(void (*one)(void), void (*other)(void))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, run, (void *)one);
    pthread_create(&threads[1], NULL, run, (void *)other);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static volatile int apples, pears;

APART void add_apple(void)
{
    apples = apples + 1;
}

APART void add_pear(void)
{
    pears = pears + 1;
}

static void lost_update(void)
{
    together(add_apple, add_apple);
    if (apples != 2) {
        printf("counting in process %d\nerror: an apple is lost\ndone\n", getpid());
        exit(3);
    }
}

static void two_bugs(void)
{
    together(add_apple, add_apple);
    together(add_pear, add_pear);
    assert(apples + pears == 4);
}

static volatile int tickets = 1;

APART void sell_ticket(void)
{
    pthread_mutex_lock(&first);
    bool any = tickets > 0;
    pthread_mutex_unlock(&first);
    pthread_mutex_lock(&first);
    tickets = tickets - any;
    pthread_mutex_unlock(&first);
}

static void check_then_act(void)
{
    together(sell_ticket, sell_ticket);
    assert(tickets == 0);
}

static const char *volatile label = "one", *volatile unit = "kg";

APART void relabel(void)
{
    label = NULL;
    label = "two";
    unit = NULL;
    unit = "lb";
}

APART void show_label(void)
{
    const char *seen = label;
    if (*(const volatile char *)seen)
        assert(unit);
}

static void two_symptoms(void)
{
    together(show_label, relabel);
}

struct job {
    const char *volatile name;
};
static struct job *volatile current;

APART void make_job(void)
{
    current = malloc(sizeof *current);
    current->name = "job";
}

APART void retire_job(void)
{
    struct job *job = current;
    if (job) {
        current = NULL;
        free(job);
    }
}

APART void read_job(void)
{
    const struct job *job = current;
    if (job)
        assert(*job->name == 'j');
}

static void use_after_free(void)
{
    make_job();
    together(read_job, retire_job);
}

static void double_free(void)
{
    make_job();
    together(retire_job, retire_job);
}

static void uninitialised(void)
{
    static struct job *volatile job;
    together(add_apple, add_pear);
    job = malloc(4000);
    const char *name = job[100].name; /* NOLINT: the bug */
    assert(!name || *name);
}

static void lock_both(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

static void lock_forwards(void)
{
    lock_both(&first, &second);
}

static void lock_backwards(void)
{
    lock_both(&second, &first);
}

static void lock_cycle(void)
{
    together(lock_forwards, lock_backwards);
}

APART void keep_lock(void)
{
    pthread_mutex_lock(&first);
    add_apple();
}

static void abandoned_lock(void)
{
    together(keep_lock, add_pear);
    lock_forwards();
}

static struct account {
    volatile long balance, audits;
    pthread_mutex_t lock;
} accounts[3], *volatile chosen;

static void pay_forwards(void)
{
    lock_both(&accounts[1].lock, &accounts[2].lock);
}

static void pay_backwards(void)
{
    lock_both(&accounts[2].lock, &accounts[1].lock);
}

static void member_locks(void)
{
    together(pay_forwards, pay_backwards);
}

APART void audit(void)
{
    struct account *account = chosen;
    account->audits = account->audits + 1;
}

static void heap_member(void)
{
    chosen = calloc(1, sizeof *chosen);
    together(audit, audit);
    assert(chosen->audits == 2);
}

APART void fork_and_show(void)
{
    int status = 0;
    if (fork() == 0)
        _exit(!label);
    wait(&status);
    if (status)
        exit(1);
}

static void torn_fork(void)
{
    together(relabel, fork_and_show);
}

/* It fails once in a folder, whatever its threads do. */
static void once(void)
{
    if (mkdir("failed", 0700) == 0)
        abort();
}

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile bool ready;

APART void await_ready(void)
{
    pthread_mutex_lock(&first);
    while (!ready)
        pthread_cond_wait(&changed, &first);
    pthread_mutex_unlock(&first);
}

APART void announce(void)
{
    ready = true;
    pthread_cond_signal(&changed);
    add_pear();
}

static void lost_wakeup(void)
{
    together(await_ready, announce);
}

APART void sleep_and_hope(void)
{
    usleep(20000);
    assert(ready);
}

static void timing(void)
{
    together(announce, sleep_and_hope);
}

APART void call_hook(void)
{
    static void (*volatile hook)(void);
    hook(); /* NOLINT: the bug */
    add_pear();
}

static void null_call(void)
{
    together(call_hook, add_apple);
}

static void child_crash(void)
{
    int status = 0;
    if (fork() == 0) {
        use_after_free();
        _exit(0);
    }
    wait(&status);
    exit(status != 0);
}

APART void spin(void)
{
    while (!ready)
        add_apple();
}

static void endless(void)
{
    together(add_pear, spin);
}

static void forgive_fault(int number)
{
    _exit(number != SIGSEGV);
}

static void deep_bound_thief(void)
{
    signal(SIGSEGV, forgive_fault);
    dlopen(getenv("THIEF"), RTLD_NOW | RTLD_DEEPBIND);
    together(lock_forwards, add_pear);
    raise(SIGSEGV);
}

int main(int argc, char **argv)
{
#define BUG(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } bugs[] = {BUG(lost_update),   BUG(two_bugs),       BUG(check_then_act),
                BUG(two_symptoms),  BUG(use_after_free), BUG(double_free),
                BUG(uninitialised), BUG(lock_cycle),     BUG(abandoned_lock),
                BUG(lost_wakeup),   BUG(timing),         BUG(null_call),
                BUG(child_crash),   BUG(endless),        BUG(deep_bound_thief),
                BUG(member_locks),  BUG(heap_member),    BUG(torn_fork),
                BUG(once)};
    for (size_t i = 0; argc == 2 && i < sizeof bugs / sizeof *bugs; i++) {
        if (!strcmp(argv[1], bugs[i].name)) {
            bugs[i].run();
            return 0;
        }
    }
    return 2;
}
