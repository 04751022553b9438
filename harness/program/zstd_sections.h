/* Debug sections that are compressed with zstd, which elfutils before 0.189 passes over. */
#pragma once

#include <libelf.h>

/* Puts plain copies in their place. Returns an stb_ds array of those, to free after elf_end. */
char **zstd_sections_expand(Elf *elf);
