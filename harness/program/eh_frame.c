#include "harness/program/eh_frame.h"

#include "harness/common/memory.h"

#include <dwarf.h>
#include <string.h>

/* Once a read has gone out of bounds, `bad` stays set and every read gives 0. */
struct cursor {
    struct span span;
    size_t at;
    bool bad;
};

/* What the entries that share a CIE have in common. */
struct common {
    uint64_t address;
    bool usable, augmented;
    uint8_t encoding;
    uint64_t return_register;
    struct unwind_entry traits;
};

static const uint8_t *take(struct cursor *cursor, uint64_t size)
{
    cursor->bad |= cursor->at >= cursor->span.size || size > cursor->span.size - cursor->at;
    if (cursor->bad)
        return NULL;
    cursor->at += size;
    return cursor->span.bytes + cursor->at - size;
}

static inline uint64_t read_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size); /* little-endian */
    return value;
}

/* Signed numbers are only ever skipped, so this serves for both kinds. */
static uint64_t read_leb(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = read_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
    uint64_t base = 0;
    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        base = cursor->span.address + cursor->at;
    else if ((encoding & 0x70) == DW_EH_PE_datarel)
        base = cursor->span.address;
    else if (encoding & 0x70)
        cursor->bad = true;
    switch (encoding & 0x0f) {
    case DW_EH_PE_sdata4:
        return base + (uint64_t)(int32_t)read_fixed(cursor, 4);
    case DW_EH_PE_udata4:
        return base + read_fixed(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + read_fixed(cursor, 8);
    default:
        cursor->bad = true;
        return 0;
    }
}

/* A cursor over the body of the CIE or FDE at `address`. */
static struct cursor open_record(struct span frames, uint64_t address)
{
    struct cursor cursor = {frames, address - frames.address, false};
    uint64_t length = read_fixed(&cursor, 4);
    cursor.bad |= length > frames.size - cursor.at;
    if (!cursor.bad)
        cursor.span.size = cursor.at + length;
    return cursor;
}

/* A frame pointer is set up by the first few rules or not at all, so the rest are not read. */
static void read_prologue(struct cursor *cursor, uint64_t return_register,
                          struct unwind_entry *entry)
{
    enum { PROLOGUE_RULES = 8 };
    for (int count = 0; count < PROLOGUE_RULES && !cursor->bad; count++) {
        uint8_t rule = read_fixed(cursor, 1);
        uint64_t frame_register = UINT64_MAX;
        switch (rule & 0xc0 ? rule & 0xc0 : rule) {
        case DW_CFA_advance_loc:
            continue;
        case DW_CFA_advance_loc1:
        case DW_CFA_advance_loc2:
        case DW_CFA_advance_loc4:
            take(cursor, 1u << (rule - DW_CFA_advance_loc1));
            continue;
        case DW_CFA_offset:
        case DW_CFA_def_cfa_offset:
            read_leb(cursor);
            break;
        case DW_CFA_def_cfa_register:
            frame_register = read_leb(cursor);
            break;
        case DW_CFA_def_cfa:
            frame_register = read_leb(cursor);
            read_leb(cursor);
            break;
        case DW_CFA_expression: /* how gcc saves the frame pointer when it realigns the stack */
            frame_register = read_leb(cursor);
            take(cursor, read_leb(cursor));
            break;
        case DW_CFA_def_cfa_expression:
            take(cursor, read_leb(cursor));
            break;
        case DW_CFA_undefined:
            entry->special |= read_leb(cursor) == return_register;
            break;
        default:
            return;
        }
        if (frame_register < 32)
            entry->frame_registers |= 1u << frame_register;
        /* Code that has a frame before its first instruction was jumped to, not called. */
        entry->side_entrances |= count == 0 && entry->function.size;
    }
}

static struct common read_common(struct span frames, uint64_t address)
{
    struct common common = {.address = address};
    struct cursor cursor = open_record(frames, address);
    uint64_t id = read_fixed(&cursor, 4), version = read_fixed(&cursor, 1);
    char letters[8] = {0};
    for (size_t i = 0; i < sizeof letters - 1 && (letters[i] = (char)read_fixed(&cursor, 1));)
        i++;
    read_leb(&cursor); /* the alignment of code, then of data */
    read_leb(&cursor);
    common.return_register = version == 1 ? read_fixed(&cursor, 1) : read_leb(&cursor);
    common.augmented = letters[0] == 'z';
    if (common.augmented)
        read_leb(&cursor);
    for (const char *letter = letters + common.augmented; *letter; letter++) {
        uint8_t encoding = strchr("RPL", *letter) ? read_fixed(&cursor, 1) : 0;
        if (*letter == 'R')
            common.encoding = encoding;
        else if (*letter == 'P')
            read_encoded(&cursor, encoding);
        common.traits.side_entrances |= *letter == 'L';
        common.traits.special |= *letter == 'S';
        cursor.bad |= !strchr("RPLSBG", *letter);
    }
    common.usable = !cursor.bad && id == 0 && (version == 1 || version == 3);
    read_prologue(&cursor, common.return_register, &common.traits);
    return common;
}

/* `common` holds the CIE last read, which the next entry most often shares. */
static bool read_entry(struct span frames, uint64_t address, struct common *common,
                       struct unwind_entry *entry)
{
    struct cursor cursor = open_record(frames, address);
    uint64_t common_address = address + 4 - read_fixed(&cursor, 4);
    if (common_address != common->address)
        *common = read_common(frames, common_address);
    uint64_t start = read_encoded(&cursor, common->encoding);
    uint64_t size = read_encoded(&cursor, common->encoding & 0x0f);
    if (cursor.bad || !common->usable || !size || start > UINT32_MAX || size > UINT32_MAX - start)
        return false;
    *entry = common->traits;
    entry->function = (struct function){start, size};
    if (common->augmented)
        take(&cursor, read_leb(&cursor));
    read_prologue(&cursor, common->return_register, entry);
    return true;
}

struct index_header {
    uint64_t frames, count;
    uint8_t encoding;
};

static struct index_header read_index_header(struct cursor *cursor)
{
    const uint8_t *start = take(cursor, 4);
    if (!start || start[0] != 1)
        return (struct index_header){0};
    uint64_t frames = read_encoded(cursor, start[1]), count = read_encoded(cursor, start[2]);
    return cursor->bad ? (struct index_header){0} : (struct index_header){frames, count, start[3]};
}

uint64_t eh_frame_address(struct span index)
{
    return read_index_header(&(struct cursor){.span = index}).frames;
}

struct unwind_entry *eh_frame_entries(struct span index, struct span frames)
{
    struct cursor table = {.span = index};
    struct index_header header = read_index_header(&table);
    struct unwind_entry *entries = NULL, entry;
    struct common common = {0};
    uint64_t end = 0;
    for (uint64_t i = 0; i < header.count && !table.bad; i++) {
        uint64_t start = read_encoded(&table, header.encoding);
        uint64_t address = read_encoded(&table, header.encoding);
        if (table.bad || start < end || !read_entry(frames, address, &common, &entry) ||
            entry.function.offset != start)
            continue;
        arrput(entries, entry);
        end = start + entry.function.size;
    }
    return entries;
}
