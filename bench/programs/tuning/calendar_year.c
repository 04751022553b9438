/*
 * bug: libc's static state: two threads share the result buffer of gmtime
 * functions: year_of gmtime
 * flags: -O2
 */
#include "../testing.h"

#include <time.h>

static int year_of(time_t moment)
{
#ifdef FIXED
    struct tm fields;
    return gmtime_r(&moment, &fields)->tm_year + 1900;
#else
    return gmtime(&moment)->tm_year + 1900;
#endif
}

static void *check_certificate(void *unused)
{
    other_work(1200);
    CHECK(year_of(2000000000) == 2033);
    return unused;
}

int main(void)
{
    CHECK(year_of(0) == 1970);
    pthread_t checker = start_thread(check_certificate, NULL);
    other_work(30);
    CHECK(year_of(1000000000) == 2001);
    join_thread(checker);
}
