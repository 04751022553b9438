/*
 * Correct: counts per CPU in a restartable sequence, as tcmalloc does. With -DHIDDEN the descriptor
 * is made only at run time, and so is not to be found in the file.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/rseq.h>

enum { SKIPPED = 77 };

#ifdef __x86_64__

enum { CPUS = 4096, THREADS = 2, ROUNDS = 20 };

static long counts[CPUS];

/* Returns 0 if the kernel aborted it. */
int add_on_cpu(struct rseq *area, const struct rseq_cs *descriptor, unsigned cpu, long *count);
extern const char sequence_start[], sequence_end[], sequence_abort[];
__asm__(".pushsection .text; add_on_cpu: .cfi_startproc; xor %eax,%eax; mov %rsi,8(%rdi);"
        "sequence_start: cmp %edx,4(%rdi); jne sequence_abort; incq (%rcx);"
        "sequence_end: inc %eax; ret;"
        ".long 0x53053053; sequence_abort: ret; .cfi_endproc; .popsection");

#ifdef HIDDEN
static struct rseq_cs descriptor;
#else
extern struct rseq_cs descriptor;
__asm__(".pushsection __rseq_cs,\"aw\"; .balign 32; descriptor: .long 0,0;"
        ".quad sequence_start, sequence_end - sequence_start, sequence_abort; .popsection");
#endif

static void *count(void *unused)
{
    struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    for (int done = 0; done < ROUNDS;) {
        unsigned cpu = *(volatile unsigned *)&area->cpu_id_start;
        done += add_on_cpu(area, &descriptor, cpu, &counts[cpu]);
    }
    return unused;
}

int main(void)
{
    if (!__rseq_size)
        return SKIPPED;
    descriptor.start_ip = (uintptr_t)sequence_start;
    descriptor.post_commit_offset = (uintptr_t)sequence_end - (uintptr_t)sequence_start;
    descriptor.abort_ip = (uintptr_t)sequence_abort;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count, NULL);
    long total = 0;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < CPUS; i++)
        total += counts[i];
    return total != THREADS * ROUNDS;
}

#else

int main(void)
{
    return SKIPPED;
}

#endif
