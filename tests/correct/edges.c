/* Copy and string calls that stay within a mapping, though their lengths may reach past it. */
#include "correct.h"

/* Hidden from the compiler, which would warn of them. */
static char *volatile nothing;
static volatile size_t none, endless = SIZE_MAX;

/* Returns the end of a page that lies between two closed ones. */
static char *map_edge(void)
{
    size_t page = getpagesize();
    char *first = map(3 * page, PROT_NONE, MAP_PRIVATE);
    CHECK(mprotect(first + page, page, PROT_READ | PROT_WRITE) == 0);
    return first + 2 * page;
}

/* Four letters with no terminator, and nothing after them. */
static char *map_letters(void)
{
    static const char letters[] = {'a', 'b', 'c', 'd'};
    return memcpy(map_edge() - sizeof letters, letters, sizeof letters);
}

static void copy_at_both_edges(void)
{
    static const size_t sizes[] = {1, 7, 8, 9, 33, 1000};
    char *end = map_edge(), *start = end - getpagesize();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = sizes[i];
        char *last = end - size, letter = (char)('a' + i);
        CHECK(memset(start, letter, size) == start && mempcpy(last, start, size) == end);
        CHECK(memcmp(last, start, size) == 0 && end[-1] == letter);
        CHECK(memmove(last - 1, last, size) == last - 1 && last[-1] == letter);
        CHECK(memrchr(start, '?', size) == NULL);
        end[-1] = '\0';
        CHECK(strlen(last) == size - 1 && stpcpy(start, last) == start + size - 1);
        CHECK(strcmp(start, last) == 0 && strchr(last, '?') == NULL);
        touch();
    }
}

static void up_to_the_edge(void)
{
    as_team(copy_at_both_edges);
}

static void pass_no_bytes(char *at)
{
    CHECK(memcpy(at, nothing, none) == at && memmove(at, at, none) == at &&
          memset(at, 1, none) == at);
    CHECK(memcmp(at, at, none) == 0 && memchr(at, 0, none) == NULL);
    CHECK(strncpy(at, "a", none) == at && strncmp(at, "a", none) == 0 && strnlen(at, none) == 0);
    CHECK(snprintf(at, none, "%d", 100) == 3);
}

/* C2y allows null with a length of 0, and glibc always has. */
static void pass_no_bytes_nowhere(void)
{
    pass_no_bytes(map_edge());
    pass_no_bytes(nothing);
    touch();
}

static void zero_lengths(void)
{
    as_team(pass_no_bytes_nowhere);
}

static void read_up_to_limit(void)
{
    char *letters = map_letters(), copy[8] = "";
    CHECK(strnlen(letters, 4) == 4 && memchr(letters, 0, 4) == NULL);
    CHECK(strncmp(letters, "abcde", 4) == 0 && strncasecmp("ABCDE", letters, 4) == 0);
    CHECK(strncpy(copy, letters, 4) == copy && strcmp(copy, "abcd") == 0);
    CHECK(strncat(copy, letters + 2, 2) == copy && strcmp(copy, "abcdcd") == 0);
    CHECK(snprintf(copy, sizeof copy, "%.3s", letters + 1) == 3 && strcmp(copy, "bcd") == 0);
    char *twin = strndup(letters, 4);
    CHECK(twin != NULL && strcmp(twin, "abcd") == 0);
    free(twin);
    CHECK(stpncpy(letters, "wxyz!", 4) == letters + 4 && letters[3] == 'z');
    touch();
}

static void unterminated(void)
{
    as_team(read_up_to_limit);
}

static void stop_before_limit(void)
{
    char *letters = map_letters(), copy[64];
    CHECK(memchr(letters, 'd', endless) == letters + 3 && rawmemchr(letters, 'd') == letters + 3);
    CHECK(memccpy(copy, letters, 'd', sizeof copy) == copy + 4);
    letters[3] = '\0';
    CHECK(strnlen(letters, endless) == 3 && strncmp(letters, "abc", endless) == 0);
    memset(copy, '?', sizeof copy);
    CHECK(strncpy(copy, letters, sizeof copy) == copy && copy[2] == 'c' && copy[63] == '\0');
    CHECK(snprintf(letters, sizeof copy + none, "%d", 123) == 3 && strcmp(letters, "123") == 0);
    touch();
}

static void limit_past_the_edge(void)
{
    as_team(stop_before_limit);
}

MAIN(CASE(up_to_the_edge), CASE(zero_lengths), CASE(unterminated), CASE(limit_past_the_edge))
