/*
 * Descriptors that are sent to a process outside the trial, or come from one. A wait on such a
 * pipe, socket or eventfd can be ended from there, so it is no deadlock. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

static bool leads_outside(int socket)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    SYSTEM(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    for (uint32_t i = 0; peer.pid && i < arena_thread_count(process.arena); i++) {
        if (process.arena->threads[i].pid != peer.pid)
            continue;
        /* The peer is only who made the other end, which may have been passed on since. */
        return process.arena->state.passed > 0;
    }
    return true;
}

static void note_descriptor(int descriptor)
{
    struct stat status = {0};
    if (SYSTEM(fstat, descriptor, &status) != 0 || arena_was_passed(process.arena, status.st_ino))
        return;
    uint32_t index = process.arena->state.passed++;
    if (index < ARENA_PASSED)
        process.arena->passed[index] = status.st_ino;
    else
        log_fact(FACT_LOG_FULL);
}

/* Only after a call that succeeded, so that the kernel has checked the message. */
static void note_message(int socket, struct msghdr *message)
{
    if (!process.arena || process.confined)
        return;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS ||
            !leads_outside(socket))
            continue;
        for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; i++)
            note_descriptor(((const int *)CMSG_DATA(part))[i]);
    }
}

#define PASSES_ONE(name)                                                                           \
    WRAPPER(ssize_t, name, int socket, struct msghdr *message, int flags)                          \
    {                                                                                              \
        ssize_t bytes = REAL(name)(socket, message, flags);                                        \
        if (bytes >= 0)                                                                            \
            note_message(socket, message);                                                         \
        return bytes;                                                                              \
    }

PASSES_ONE(sendmsg)
PASSES_ONE(recvmsg)

static int note_messages(int socket, struct mmsghdr *messages, int count)
{
    for (int i = 0; i < count; i++)
        note_message(socket, &messages[i].msg_hdr);
    return count;
}

WRAPPER(int, sendmmsg, int socket, struct mmsghdr *messages, unsigned count, int flags)
{
    return note_messages(socket, messages, REAL(sendmmsg)(socket, messages, count, flags));
}

WRAPPER(int, recvmmsg, int socket, struct mmsghdr *messages, unsigned count, int flags,
        struct timespec *limit)
{
    return note_messages(socket, messages, REAL(recvmmsg)(socket, messages, count, flags, limit));
}
