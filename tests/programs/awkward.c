/* Things that are hard on the runtime. Each argument names one, and they are done in order. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CANCELLED_THREADS = 4, ROUNDS = 20, CODE_BYTES = 64, SMALL_STACK_BYTES = 128 << 10 };

static atomic_int touches;

static void *touch(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        touches++;
    return unused;
}

static void run_twice(void *(*routine)(void *))
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, routine, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void threads(void)
{
    run_twice(touch);
}

/* Correct, but the runtime must give up its breakpoints. */
static void raw_mask(void)
{
    uint64_t none = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &none, NULL, sizeof none);
}

/* Asynchronous cancellation */

static volatile int spinning, cleaned;

static void clean_up(void *unused)
{
    (void)unused;
    cleaned = 1;
}

__attribute__((noinline)) static void spin(volatile int *flag)
{
    for (;;)
        *flag = 1;
}

static void (*volatile spin_unseen)(volatile int *) = spin;

static void *spin_until_cancelled(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    // NOLINTNEXTLINE(bugprone-*,concurrency-*): the loop is safe to cancel anywhere
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    spin_unseen(&spinning);
    pthread_cleanup_pop(0);
    return unused;
}

/* Correct. */
static void cancel(void)
{
    for (int i = 0; i < CANCELLED_THREADS; i++) {
        pthread_t thread;
        spinning = cleaned = 0;
        pthread_create(&thread, NULL, spin_until_cancelled, NULL);
        while (!spinning)
            sched_yield();
        if (pthread_cancel(thread) != 0 || pthread_join(thread, NULL) != 0 || !cleaned)
            abort();
    }
}

/* Crashes of its own, inside the runtime's wrappers */

static void *volatile nothing, *volatile unmapped = (void *)64;

static void null_mutex(void)
{
    pthread_mutex_lock(nothing);
}

static void wild_free(void)
{
    free(unmapped);
}

static int descend(int depth) // NOLINT(misc-no-recursion)
{
    void *volatile block = malloc(1);
    free(block);
    return depth < 0 ? 0 : descend(depth + 1) + touches;
}

static void *use_up_stack(void *unused)
{
    touches = descend(0);
    return unused;
}

static void overflow(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK_BYTES);
    pthread_create(&thread, &small, use_up_stack, NULL);
    pthread_join(thread, NULL);
}

#ifdef __x86_64__
/* Correct. Its unwind entry puts its frame at address 8, which only an unwinder would mind. */
void call_with_false_frame(void (*function)(void));
__asm__(".pushsection .text; call_with_false_frame: .cfi_startproc; push %rax;"
        ".cfi_escape 0x0f, 1, 0x38; call *%rdi; pop %rax; ret; .cfi_endproc; .popsection");

static void false_frame(void)
{
    call_with_false_frame(threads);
}

__attribute__((noinline)) static void set_flag(volatile int *flag)
{
    *flag = 1;
}

static void *run_copied_code(void *unused)
{
    void (*volatile original)(volatile int *) = set_flag;
    void (*copy)(volatile int *) = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, original, CODE_BYTES);
    copy(&spinning);
    return unused;
}

/* Correct. */
static void copied_code(void)
{
    run_twice(run_copied_code);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } deeds[] = {
        {"threads", threads},         {"raw_mask", raw_mask},       {"cancel", cancel},
        {"null_mutex", null_mutex},   {"wild_free", wild_free},     {"overflow", overflow},
#ifdef __x86_64__
        {"false_frame", false_frame}, {"copied_code", copied_code},
#endif
    };
    for (int i = 1; i < argc; i++) {
        size_t found = 0;
        while (strcmp(deeds[found].name, argv[i]) != 0)
            if (++found == sizeof deeds / sizeof *deeds)
                return 2;
        deeds[found].run();
    }
    return 0;
}
