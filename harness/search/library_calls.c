/* We cannot watch inside libc, so what its functions touch comes from this table. */
#include "harness/search/steps.h"

#include <string.h>

static const struct {
    const char *names; /* between spaces; a star ends a prefix */
    struct call_effect effect;
} families[] = {
    {" memcpy memmove mempcpy strncpy __memcpy_chk __memmove_chk __strncpy_chk ",
     {true, .first = TOUCH_WRITE, .second = TOUCH_READ, .sized = true}},
    {" memset __memset_chk ", {true, .first = TOUCH_WRITE, .sized = true}},
    {" strcpy stpcpy strcat strncat __strcpy_chk __strcat_chk ",
     {true, .first = TOUCH_WRITE, .second = TOUCH_READ}},
    {" sprintf snprintf vsnprintf vsprintf __sprintf_chk __snprintf_chk __vsnprintf_chk strftime"
     " qsort ",
     {true, .first = TOUCH_WRITE}},
    {" memcmp bcmp strncmp ", {true, .first = TOUCH_READ, .second = TOUCH_READ, .sized = true}},
    {" strcmp strcasecmp strstr strspn strcspn ",
     {true, .first = TOUCH_READ, .second = TOUCH_READ}},
    {" strlen strnlen strdup strndup strchr strrchr memchr atoi atol strtol strtoul strtod puts ",
     {true, .first = TOUCH_READ}},
    {" __cxa_guard_acquire ", {true, .once = ONCE_BEGINS}},
    {" __cxa_guard_release __cxa_guard_abort ", {true, .once = ONCE_ENDS}},
    {" strtok ", {true, .state = "strtok"}},
    {" localtime gmtime ctime asctime tzset ", {true, .state = "time"}},
    {" rand srand random srandom drand48 lrand48 srand48 ", {true, .state = "random"}},
    {" getpwnam getpwuid getgrnam getgrgid gethostbyname getservbyname getservbyport"
     " getprotobyname getprotobynumber ",
     {true, .state = "names"}},
    {" setlocale localeconv nl_langinfo ", {true, .state = "locale"}},
    {" getopt getopt_long ", {true, .state = "options"}},
    {" ecvt fcvt l64a ptsname ttyname tmpnam hcreate hsearch hdestroy ", {true, .state = "other"}},
    {" chdir fchdir getcwd umask open open64 openat creat fopen fopen64 opendir socket socketpair"
     " accept accept4 pipe pipe2 dup dup2 eventfd memfd_create mkstemp unlink rename mkdir rmdir"
     " access stat stat64 ",
     {true, .state = "files"}},
    /* The runtime reports these itself, or they touch nothing that threads share. */
    {" malloc calloc realloc free _Zn* _Zd* pthread_mutex_lock pthread_mutex_trylock"
     " pthread_mutex_timedlock pthread_mutex_unlock pthread_rwlock_rdlock pthread_rwlock_wrlock"
     " pthread_rwlock_unlock pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait"
     " pthread_cond_signal pthread_cond_broadcast pthread_barrier_wait pthread_create pthread_join"
     " pthread_self pthread_getspecific pthread_setspecific sem_wait sem_post syscall getenv setenv"
     " close fork dlclose usleep nanosleep sleep sched_yield clock_gettime gettimeofday time"
     " __errno_location __ctype_* printf __printf_chk omp_get_* ",
     {true, .first = TOUCH_NOTHING}},
};

static bool is_listed(const char *list, const char *name)
{
    for (const char *word = list + 1; *word; word = strchr(word, ' ') + 1) {
        size_t length = strcspn(word, " *");
        if (strncmp(word, name, length) == 0 && (word[length] == '*' || !name[length]))
            return true;
    }
    return false;
}

struct call_effect call_effect(const char *callee)
{
    for (size_t i = 0; callee && i < COUNT_OF(families); i++)
        if (is_listed(families[i].names, callee))
            return families[i].effect;
    /* The first argument is usually the object, the stream or the descriptor. */
    return (struct call_effect){true, .first = TOUCH_GUESS};
}
