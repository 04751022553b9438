/*
 * What jostle calls that the headers of glibc 2.28 to 2.34 lack. The Makefile puts this before each
 * source. The driver's definitions are in old_glibc.c here, and the runtime's in its own.
 */
#pragma once

#include <features.h>

#define BUILT_FOR_OLD_GLIBC (!__GLIBC_PREREQ(2, 35))

#if BUILT_FOR_OLD_GLIBC
#include <dlfcn.h>
#include <elf.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

/* Calls this new have the same number on every architecture. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef DLFO_EH_SEGMENT_TYPE
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
};
int _dl_find_object(void *address, struct dl_find_object *found);
#endif

int epoll_pwait2(int poller, struct epoll_event *events, int room, const struct timespec *limit,
                 const sigset_t *mask);
#endif

#if !__GLIBC_PREREQ(2, 34)
pid_t _Fork(void);
void closefrom(int lowest);
int execveat(int at, const char *path, char *const argv[], char *const envp[], int flags);
#endif

#if !__GLIBC_PREREQ(2, 33)
struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
struct mallinfo2 mallinfo2(void);

static inline struct mallinfo2 mallinfo_widen(struct mallinfo narrow)
{
    return (struct mallinfo2){(unsigned)narrow.arena,    (unsigned)narrow.ordblks,
                              (unsigned)narrow.smblks,   (unsigned)narrow.hblks,
                              (unsigned)narrow.hblkhd,   (unsigned)narrow.usmblks,
                              (unsigned)narrow.fsmblks,  (unsigned)narrow.uordblks,
                              (unsigned)narrow.fordblks, (unsigned)narrow.keepcost};
}
#endif

#if !__GLIBC_PREREQ(2, 32)
const char *sigabbrev_np(int number);
#endif

#if !__GLIBC_PREREQ(2, 30)
int tgkill(pid_t pid, pid_t tid, int number);
int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *limit);
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *limit);
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *limit);
#endif
