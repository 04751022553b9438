/*
 * Private copies of what the compiler and the unwinder call. A sanitizer intercepts libc's, and
 * would take the runtime's lock-free bookkeeping for races in the program.
 */
#include "harness/runtime/runtime.h"

__asm__(".hidden memcpy, memset, strlen");

void *memcpy(void *restrict dest, const void *restrict src, size_t n)
{
    for (size_t i = 0; i < n; i++)
        ((char *)dest)[i] = ((const char *)src)[i];
    return dest;
}

void *memset(void *s, int c, size_t n)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) word;
    size_t i = 0;
    for (; i + sizeof(word) <= n; i += sizeof(word))
        *(word *)((char *)s + i) = (uint8_t)c * UINT64_C(0x0101010101010101);
    for (; i < n; i++)
        ((char *)s)[i] = (char)c;
    return s;
}

size_t strlen(const char *s)
{
    size_t length = 0;
    while (s[length])
        length++;
    return length;
}

const char *first_after_prefix(char *const *texts, const char *prefix)
{
    const char *rest = NULL;
    for (; texts && *texts && !rest; texts++)
        rest = after_prefix(*texts, prefix);
    return rest;
}

char *digits_before(char *end, uint32_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

void write_bytes(struct text *text, const char *bytes, size_t count)
{
    if (text->bytes)
        memcpy(text->bytes + text->length, bytes, count);
    text->length += count;
}

void write_text(struct text *text, const char *part)
{
    write_bytes(text, part, strlen(part));
}
