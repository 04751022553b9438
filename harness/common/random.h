/* Seeded randomness and hashing. Calls nothing, so the runtime's signal handlers may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The finaliser of SplitMix64, over two words. */
static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    uint64_t mixed = a * 0x9e3779b97f4a7c15u + b + 0x632be59bd9b4e019u;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9u;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebu;
    return mixed ^ mixed >> 31;
}

/* FNV-1a. Stored files hold these hashes, so the function must never change. */
static inline uint64_t hash_bytes(const void *bytes, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3u;
    return hash;
}

static inline uint64_t hash_text(const char *text)
{
    size_t length = 0;
    while (text && text[length])
        length++;
    return text ? hash_bytes(text, length) : 0;
}

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
    return hash_mix(random->state++, 0);
}

/* In [0, bound); 0 if bound is 0. */
static inline uint64_t random_below(struct random *random, uint64_t bound)
{
    return bound ? random_next(random) % bound : 0;
}

/* In [0, 1). */
static inline double random_unit(struct random *random)
{
    return (double)(random_next(random) >> 11) / (double)(UINT64_C(1) << 53);
}

static inline bool random_chance(struct random *random, double probability)
{
    return random_unit(random) < probability;
}
