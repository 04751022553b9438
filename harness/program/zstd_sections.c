#include "harness/program/zstd_sections.h"

#include "harness/common/memory.h"

#include <gelf.h>
#include <zstd.h>

enum { COMPRESSED_BY_ZSTD = 2 }; /* older <elf.h> has no name for it */

/* NULL for a section of another kind, or a damaged one. */
static char *expand(Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr packing;
    if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &packing) ||
        packing.ch_type != COMPRESSED_BY_ZSTD)
        return NULL;
    /* Which of the two libdw reads depends on its version. */
    Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
    if (!raw || !data || data->d_size < sizeof packing)
        return NULL;
    char *plain = malloc(packing.ch_size); /* the file may claim any size */
    if (!plain || ZSTD_decompress(plain, packing.ch_size, (char *)data->d_buf + sizeof packing,
                                  data->d_size - sizeof packing) != packing.ch_size) {
        free(plain);
        return NULL;
    }
    raw->d_buf = data->d_buf = plain;
    raw->d_type = data->d_type = ELF_T_BYTE;
    raw->d_size = data->d_size = header.sh_size = packing.ch_size;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
    return plain;
}

char **zstd_sections_expand(Elf *elf)
{
    char **copies = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        char *plain = expand(section);
        if (plain)
            arrput(copies, plain);
    }
    return copies;
}
