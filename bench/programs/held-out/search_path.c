/*
 * bug: libc's static state, stripped: two threads split different strings with strtok
 * functions: count_fields strtok
 * flags: -O2 -s
 */
#include "../testing.h"

#include <string.h>

static int count_fields(char *text, const char *separators)
{
    int fields = 0;
#ifdef FIXED
    char *rest;
    for (char *at = strtok_r(text, separators, &rest); at; at = strtok_r(NULL, separators, &rest))
        fields++;
#else
    for (char *at = strtok(text, separators); at; at = strtok(NULL, separators))
        fields++;
#endif
    return fields;
}

static void *parse_search_path(void *path)
{
    other_work(100);
    CHECK(count_fields(path, ":") == 3);
    return NULL;
}

int main(void)
{
    char path[] = "/bin:/usr/bin:/opt/bin";
    char command[] = "sort -n -r scores";
    pthread_t parser = start_thread(parse_search_path, path);
    other_work(3000);
    CHECK(count_fields(command, " ") == 4);
    join_thread(parser);
    return 0;
}
