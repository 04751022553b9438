/*
 * bug: two threads add to one total thousands of times without a lock
 * functions: count_words
 * flags: -O0
 */
#include "../testing.h"

enum { LINES = 200000 };

#ifdef FIXED
static _Atomic long words;
#else
static long words;
#endif

static void *count_words(void *unused)
{
    for (int line = 0; line < LINES; line++)
        words += 3;
    return unused;
}

int main(void)
{
    pthread_t first = start_thread(count_words, NULL);
    pthread_t second = start_thread(count_words, NULL);
    join_thread(first);
    join_thread(second);
    CHECK(words == 2 * 3 * LINES);
}
