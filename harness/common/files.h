#pragma once

#include "harness/common/error.h"

#include <stddef.h>

/* The whole file with a NUL after it, for the caller to free. Refuses more than `limit` bytes. */
char *file_read(const char *path, size_t limit, size_t *length, struct error *error);

/* Readers see the old content or the new, never a part. */
bool file_replace(const char *path, const void *content, size_t length, struct error *error);

/* Like mkdir -p. */
bool folder_create(const char *path, struct error *error);

/* Removes what is inside, read-only folders too, without following links or entering mounts. */
void folder_empty(const char *path);
void folder_remove(const char *path);

/* `path` if it is absolute, else `folder`/`path`. The caller frees it. */
char *path_join(const char *folder, const char *path);

/* Where one of jostle's installed parts is: ../lib/jostle/NAME from the program. Caller frees. */
char *path_of_part(const char *name);

/* Where execvp would find a program with this PATH, or NULL. The caller frees it. */
char *program_locate(const char *name, const char *search_path, struct error *error);

/* False if the program is a script that cannot start because its first line ends in CR LF. */
bool program_check_line_ends(const char *name, const char *search_path, struct error *error);
