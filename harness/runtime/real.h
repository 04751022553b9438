/* The next definition of each function that the runtime wraps. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

typedef int main_function(int argc, char **argv, char **envp);
void __longjmp_chk(sigjmp_buf target, int value);
int __cxa_atexit(void (*handler)(void *), void *argument, void *module);
int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack_end);

/* clang-format off */
#define REAL_FUNCTIONS(X) \
    X(malloc) X(calloc) X(realloc) X(free) X(malloc_usable_size) X(mallinfo2) X(getrusage) \
    X(__libc_start_main) X(exit) X(__cxa_atexit) X(fork) X(syscall) X(getpid) \
    X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp) X(popen) \
    X(pthread_create) X(pthread_join) X(pthread_setcanceltype) X(thrd_create) X(thrd_join) \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_timedlock) \
    X(pthread_mutex_clocklock) X(pthread_mutex_unlock) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_wrlock) \
    X(pthread_rwlock_trywrlock) X(pthread_rwlock_unlock) \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) \
    X(pthread_cond_signal) X(pthread_cond_broadcast) X(pthread_barrier_wait) \
    X(mtx_lock) X(mtx_trylock) X(mtx_unlock) X(cnd_wait) X(cnd_signal) X(cnd_broadcast) \
    X(sem_wait) X(sem_timedwait) X(sem_clockwait) X(sem_post) \
    X(getenv) X(setenv) X(unsetenv) X(putenv) X(dlclose) X(close) \
    X(sigaction) X(sigprocmask) X(pthread_sigmask) X(sigsuspend) X(ppoll) X(pselect) \
    X(epoll_pwait) X(epoll_pwait2) X(siglongjmp) X(longjmp) X(__longjmp_chk) \
    X(timer_create) X(alarm) X(ualarm) X(setitimer) \
    X(open) X(open64) X(openat) X(openat64) X(creat) X(creat64) X(fopen) X(fopen64) \
    X(mkdir) X(mkdirat) X(mkfifo) X(symlink) X(link) X(rename) X(mkdtemp) X(mkstemp) X(mkstemp64) \
    X(freopen) X(freopen64) X(renameat) X(renameat2) X(linkat) X(symlinkat) \
    X(unlink) X(unlinkat) X(remove) X(rmdir) X(shm_open) X(sem_open) X(mq_open) \
    X(shmget) X(semget) X(msgget) X(flock) X(bind) X(connect) X(prctl) X(ptrace) \
    X(kill) X(killpg) X(raise) X(pthread_kill) X(pthread_sigqueue) X(tgkill) \
    X(clock_gettime) X(gettimeofday) X(nanosleep) X(clock_nanosleep) X(usleep) X(sleep) X(poll) \
    X(getrandom) X(getentropy) \
    X(sendmsg) X(recvmsg) X(sendmmsg) X(recvmmsg) \
    X(read) X(write) X(writev) X(pread) X(pread64) X(pwrite) X(pwrite64) X(access) X(faccessat) \
    X(stat) X(stat64) X(lstat) X(lstat64) X(fstatat) X(fstatat64) X(ftruncate) X(ftruncate64) \
    X(fcntl) X(fcntl64) X(lockf) X(lockf64) \
    X(mmap) X(mmap64) X(munmap) X(mprotect) X(shmat) X(shmdt) X(pthread_cancel) X(makecontext) \
    X(wait4) X(waitid) X(system)
/* clang-format on */

#define REAL_MEMBER(name) __typeof__(name) *(name);
extern struct real_functions {
    REAL_FUNCTIONS(REAL_MEMBER)
} real;

void real_resolve(void);
void *real_find(const char *name); /* for one that is not in the list; NULL if there is none */
void substitutes_fill_in(void);

#define REAL(name) (real.name ? real.name : (real_resolve(), real.name))

/*
 * Begins a wrapper, which is exported under libc's name. It has another name in C, so that libc's
 * declarations, with their attributes and redirections, do not apply to it.
 */
#define WRAPPER(result, name, ...)                                                                 \
    __attribute__((visibility("default"))) result wrap_##name(__VA_ARGS__) __asm__(#name);         \
    result wrap_##name(__VA_ARGS__)

#define CALLER ((uintptr_t)__builtin_return_address(0))

/* Fills an array of longs from a wrapper's `...`. Those that were not passed hold junk. */
#define TAKE_ARGUMENTS(array, last)                                                                \
    va_list list;                                                                                  \
    va_start(list, last);                                                                          \
    for (size_t nth = 0; nth < sizeof(array) / sizeof(long); nth++)                                \
        (array)[nth] = va_arg(list, long);                                                         \
    va_end(list)
