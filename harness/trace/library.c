#include "harness/trace/library.h"

#include "harness/common/memory.h"

#include <fnmatch.h>

enum { WORD = 8, STRING = LENGTH_OF_STRING, SHORTER_STRING = LENGTH_OF_SHORTER_STRING };

#define CHECKED(names) "?(__)@(" names ")?(_chk)"
#define HIDDEN(name)                                                                               \
    {                                                                                              \
        TOUCH_UPDATE, .space = SPACE_HIDDEN, .state = (name)                                       \
    }
#define GUARDED(name)                                                                              \
    {                                                                                              \
        TOUCH_UPDATE, .space = SPACE_GUARDED, .state = (name)                                      \
    }

/* The first that matches counts. Where the length is not worth finding out, it is 1. */
static const struct {
    const char *glob;
    struct library_call call;
} families[] = {
    {CHECKED("memcpy|memmove"),
     {TOUCH_WRITE, TOUCH_READ, .length = LENGTH_GIVEN, .limit = 3, .is_copy = true}},
    {CHECKED("mempcpy"), {TOUCH_WRITE, TOUCH_READ, .length = LENGTH_GIVEN, .limit = 3}},
    {CHECKED("memset"), {TOUCH_WRITE, .length = LENGTH_GIVEN, .limit = 3}},
    {CHECKED("bzero|explicit_bzero"), {TOUCH_WRITE, .length = LENGTH_GIVEN, .limit = 2}},
    {"@(memcmp|bcmp)", {TOUCH_READ, TOUCH_READ, .length = LENGTH_GIVEN, .limit = 3}},
    {CHECKED("strcpy|stpcpy|strcat"), {TOUCH_WRITE, TOUCH_READ, .length = STRING}},
    {CHECKED("strncpy|stpncpy|strncat|strlcpy|strlcat"),
     {TOUCH_WRITE, TOUCH_READ, .length = STRING, .limit = 3}},
    {"str?(case)cmp", {TOUCH_READ, TOUCH_READ, .length = SHORTER_STRING}},
    {"strn?(case)cmp", {TOUCH_READ, TOUCH_READ, .length = SHORTER_STRING, .limit = 3}},
    {"@(strstr|strspn|strcspn)", {TOUCH_READ, TOUCH_READ, .length = 1}},
    {"@(strlen|strdup|strrchr|puts)", {TOUCH_READ, .length = STRING}},
    {"@(strnlen|strndup)", {TOUCH_READ, .length = STRING, .limit = 2}},
    {"?(__isoc23_)@(strchr|atoi|atol|strto?(u)l?(l)|strtod)", {TOUCH_READ, .length = 1}},
    {"memchr", {TOUCH_READ, .length = 1, .limit = 3}},
    {CHECKED("sprintf|vsprintf"), {TOUCH_WRITE, .length = 1}},
    {CHECKED("snprintf|vsnprintf|strftime|qsort"), {TOUCH_WRITE, .length = 1, .limit = 2}},
    {"@(pthread_@(mutex|cond|rwlock)|sem)_@(init|destroy)", {TOUCH_WRITE, .length = WORD}},
    /* The runtime's wrappers log these, so only a probe has use for the entry. */
    {"@(pthread_@(mutex|rwlock)_*lock|pthread_cond_*|sem_@(*wait|post))",
     {TOUCH_LOCK, .length = 1}},
    {"_ZNSt7__cxx1112basic_string*EE*([0-9])_S_*", {.first = TOUCH_GUESS}}, /* static members */
    {"_ZNSt7__cxx1112basic_string*", {TOUCH_WRITE, .length = 2 * WORD}},
    {"_ZNKSt7__cxx1112basic_string*", {TOUCH_READ, .length = 2 * WORD}},
    {"__cxa_guard_acquire", {.once = ONCE_BEGINS}},
    {"__cxa_guard_@(release|abort)", {.once = ONCE_ENDS}},
    {CHECKED("?(p)@(read|write)?(v|64)|@(send|recv)?(to|from|msg)|dprintf|fsync|lseek?(64)"),
     {TOUCH_USE, .space = SPACE_DESCRIPTORS}},

    {"strtok", HIDDEN("strtok")},
    {"@(localtime|gmtime|ctime|asctime)", HIDDEN("time")},
    {"get@(pwnam|pwuid|grnam|grgid|hostbyname|servbyname|servbyport|protobyname|protobynumber)",
     HIDDEN("names")},
    {"@(setlocale|localeconv)", HIDDEN("locale")},
    {"getopt?(_long)", HIDDEN("options")},
    {"@(ecvt|fcvt|l64a|ptsname|ttyname|tmpnam|hcreate|hsearch|hdestroy|inet_ntoa|?(s|d|l)rand48)",
     HIDDEN("other")},
    {"?(s)rand?(om)", GUARDED("random")},
    {"@(chdir|fchdir|getcwd|umask|?(f)open?(64)|openat|creat|opendir|socket?(pair)|accept?(4)|"
     "pipe?(2)|dup?(2)|eventfd|memfd_create|mkstemp|unlink|rename|mkdir|rmdir|access|stat?(64))",
     GUARDED("process")},

    /* The runtime logs these itself, or they touch nothing that threads share. */
    {"@(?(m|c|re)alloc|free|_Z[nd]*|pthread_@(barrier_wait|create|join|self|[gs]etspecific)|"
     "syscall|[gs]etenv|close|fork|dlclose|?(u|nano)sleep|sched_yield|clock_gettime|gettimeofday|"
     "time|__errno_location|__ctype_*|?(__)printf?(_chk)|omp_get_*)",
     {.first = TOUCH_NOTHING}},
};

/* The first argument is usually the object, the stream or the descriptor. */
static const struct library_call unknown = {.first = TOUCH_GUESS};

const struct library_call *library_find(const char *callee)
{
    /* The globs take 20 us, and a large program calls a few hundred names from 50,000 sites. */
    static struct {
        char *key;
        const struct library_call *value;
    } * found;
    if (!callee)
        return &unknown;
    if (!found)
        sh_new_arena(found);
    const struct library_call *call = shget(found, callee);
    if (call)
        return call;
    call = &unknown;
    for (size_t i = 0; call == &unknown && i < COUNT_OF(families); i++)
        if (fnmatch(families[i].glob, callee, FNM_EXTMATCH) == 0)
            call = &families[i].call;
    shput(found, callee, call);
    return call;
}

static uint8_t use_of(enum effect effect)
{
    return effect == TOUCH_READ    ? RANGE_READ
           : effect == TOUCH_WRITE ? RANGE_WRITTEN
           : effect == TOUCH_LOCK  ? RANGE_LOCKED
                                   : RANGE_UNUSED;
}

struct call_ranges library_ranges(const struct library_call *call)
{
    return (struct call_ranges){use_of(call->first), use_of(call->second), call->length,
                                call->limit, call->is_copy};
}
