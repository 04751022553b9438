/* Descriptors are known by their shape, since their section can have any name or none. */
#include "harness/program/sequences.h"

#include "harness/common/memory.h"

#include <string.h>

#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#else
#include <linux/rseq.h>
#define RSEQ_SIG 0x53053053 /* on x86-64, which alone has probes */
#endif

enum { LONGEST_SEQUENCE = 4096, KNOWN_FLAGS = 7 };

static uint64_t dynamic_value(struct span dynamic, int64_t tag)
{
    const Elf64_Dyn *entries = (const Elf64_Dyn *)dynamic.bytes;
    for (size_t i = 0; i < dynamic.size / sizeof *entries; i++)
        if (entries[i].d_tag == tag)
            return entries[i].d_un.d_val;
    return 0;
}

/* Some linkers leave a pointer zero in the file, and keep its value in the relocation alone. */
static void relocate(const struct elf_file *file, struct span data)
{
    struct span dynamic = {0};
    EACH (segment, file->segments)
        if (segment->p_type == PT_DYNAMIC && !dynamic.bytes)
            dynamic = elf_file_read(file, segment->p_vaddr, segment->p_filesz);
    struct span table =
        elf_file_read(file, dynamic_value(dynamic, DT_RELA), dynamic_value(dynamic, DT_RELASZ));
    for (size_t i = 0; i < table.size / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *relocation = (const Elf64_Rela *)table.bytes + i;
        uint64_t at = relocation->r_offset - data.address;
        if (!ELF64_R_SYM(relocation->r_info) && at < data.size &&
            data.size - at >= sizeof(uint64_t))
            memcpy(data.bytes + at, &relocation->r_addend, sizeof(uint64_t));
    }
    free(table.bytes);
    free(dynamic.bytes);
}

/* The kernel demands the C library's signature just before the abort handler. */
static bool is_descriptor(const struct elf_file *file, const struct rseq_cs *candidate)
{
    if (candidate->version || candidate->flags > KNOWN_FLAGS || !candidate->post_commit_offset ||
        candidate->post_commit_offset > LONGEST_SEQUENCE || !candidate->start_ip)
        return false;
    uint32_t signature = RSEQ_SIG;
    const Elf64_Phdr *home = elf_file_segment(file, PT_LOAD, candidate->abort_ip);
    if (!home || !(home->p_flags & PF_X))
        return false;
    struct span found =
        elf_file_read(file, candidate->abort_ip - sizeof signature, sizeof signature);
    bool is_signed = found.size == sizeof signature && !memcmp(found.bytes, &signature, found.size);
    free(found.bytes);
    return is_signed;
}

struct range *sequences_find(const struct elf_file *file)
{
    struct range *sequences = NULL;
    EACH (segment, file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        struct span data = elf_file_read(file, segment->p_vaddr, segment->p_filesz);
        relocate(file, data);
        struct rseq_cs candidate;
        for (size_t at = -data.address % sizeof candidate; at + sizeof candidate <= data.size;
             at += sizeof candidate) {
            memcpy(&candidate, data.bytes + at, sizeof candidate);
            if (is_descriptor(file, &candidate))
                arrput(sequences,
                       ((struct range){candidate.start_ip - 1,
                                       candidate.start_ip + candidate.post_commit_offset, 0}));
        }
        free(data.bytes);
    }
    ranges_sort(sequences);
    return sequences;
}
