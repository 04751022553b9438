/* The one copy of stb_ds's code. Its hash shifts bytes into the sign bit on purpose. */
#include <stddef.h>

/* NOLINTNEXTLINE(readability-redundant-declaration): it adds the attribute */
__attribute__((no_sanitize("shift"))) size_t stbds_hash_bytes(void *p, size_t len, size_t seed);
__attribute__((no_sanitize("shift"))) static size_t stbds_siphash_bytes(void *p, size_t len,
                                                                        size_t seed);

#define STB_DS_IMPLEMENTATION
#include <stb/stb_ds.h>
