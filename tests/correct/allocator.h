#pragma once

#include <stdbool.h>

/* Whether the replacement allocator handed out this block, and has not had it back. */
bool allocator_owns(const void *block);
