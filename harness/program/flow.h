/* Tells a function's instructions from any data that its author put among them. */
#pragma once

#include "harness/program/decoder.h"
#include "harness/program/eh_frame.h"

/* The instructions in `code`, the bytes of the entry's function, as an stb_ds array by offset. */
struct decoded *flow_decode(struct span code, const struct unwind_entry *entry);
