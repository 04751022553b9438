/*
 * Text in a recipe must mean the same in another checkout and under another install. There,
 * {root} stands for the checkout, {jostle} for the folder of jostle's parts, and {xHH} for a byte
 * that JSON cannot hold or a brace that would be mistaken for one of these.
 */
#pragma once

#include "harness/scenario/cell.h"

/* The caller frees every string returned. A NULL root leaves paths as they are. */
char *portable_pack(const char *text, const char *root);
char *portable_unpack(const char *text, const char *root);

/* The checkout that holds the folder, or else the folder itself. */
char *portable_root(const char *folder);

/* Whether a recipe stored at `path` can find `root` without being told where it is. */
bool portable_root_is_implied(const char *root, const char *path);

/* Where {root} is for a packed workload that was read from `path`. `recorded` may be NULL. */
char *portable_find_root(const struct workload *packed, const char *path, const char *recorded);
