/*
 * The kernel restarts a restartable sequence only if it is interrupted at its own addresses, so
 * none may run in a stub. The driver leaves out those that a file declares; one that is described
 * at run time shows when a probe finds itself inside it. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

#include <sys/rseq.h>

static _Thread_local const struct rseq_cs *entered;

bool sequences_may_hold(uint32_t offset)
{
    const struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    const struct rseq_cs *sequence = __rseq_size ? (const struct rseq_cs *)area->rseq_cs : NULL;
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
