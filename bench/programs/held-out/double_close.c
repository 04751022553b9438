/*
 * bug: descriptor reuse: a number is closed again after fclose, when it may be another thread's
 * functions: is_empty_file
 * flags: -O2
 */
#include "../testing.h"

#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

static bool is_empty_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(file >= 0);
    FILE *stream = fdopen(file, "r");
    CHECK(stream != NULL);
    bool empty = fgetc(stream) == EOF;
    fclose(stream);
#ifndef FIXED
    close(file);
#endif
    return empty;
}

static void *check_overrides(void *unused)
{
    CHECK(is_empty_file("/dev/null"));
    return unused;
}

int main(void)
{
    pthread_t checker = start_thread(check_overrides, NULL);
    other_work(6000);
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    CHECK(zeros >= 0);
    join_thread(checker);

    char block[64];
    CHECK(read(zeros, block, sizeof block) == sizeof block);
    CHECK(close(zeros) == 0);
    return 0;
}
