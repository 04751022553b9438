/*
 * The kernel restarts a restartable sequence only if it is interrupted at its own addresses, so
 * none may run in a stub. The driver leaves out those that a file declares; one that is described
 * at run time shows when a probe finds itself inside it. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

#include <linux/rseq.h>

/* glibc registers an area for each thread from 2.35. */
extern const ptrdiff_t __rseq_offset __attribute__((weak, visibility("default")));
extern const unsigned __rseq_size __attribute__((weak, visibility("default")));

static _Thread_local const struct rseq_cs *entered;

bool sequences_may_hold(uint32_t offset)
{
    if (!&__rseq_size || !__rseq_size)
        return false;
    const char *area = (const char *)machine_thread_pointer() + __rseq_offset;
    /* The member's type differs between the kernel's headers. */
    const struct rseq_cs *sequence = *(void *const *)(area + offsetof(struct rseq, rseq_cs));
    /* Only the place in the page is known here. The trap will make the kernel forget it. */
    if (!sequence || (offset - sequence->start_ip) % PAGE_BYTES >= sequence->post_commit_offset)
        return false;
    entered = sequence;
    return true;
}

bool sequences_abort(ucontext_t *context)
{
    const struct rseq_cs *sequence = entered;
    entered = NULL;
    if (!sequence || machine_pc(context) - sequence->start_ip >= sequence->post_commit_offset)
        return false;
    probes_spare(sequence->start_ip, sequence->start_ip + sequence->post_commit_offset,
                 FACT_RETIRED);
    machine_set_pc(context, sequence->abort_ip);
    return true;
}
