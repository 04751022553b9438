#include "harness/runtime/runtime.h"

struct real_functions real;

static void *find(const char *name)
{
#ifdef __x86_64__
    /* Before glibc 2.36, dlsym picks the obsolete version of these. Sanitizers' have none. */
    if (after_prefix(name, "pthread_cond_") && !after_prefix(name, "pthread_cond_clock") &&
        !runtime_is_sanitized())
        return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
    return dlsym(RTLD_NEXT, name);
}

void real_resolve(void)
{
#define RESOLVE(name) real.name = (__typeof__(real.name))find(#name);
    REAL_FUNCTIONS(RESOLVE)
}
