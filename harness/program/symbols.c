#include "harness/program/symbols.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/program/debug_info.h"
#include "harness/program/decoder.h"
#include "harness/program/demangle.h"
#include "harness/program/policy.h"
#include "harness/program/ranges.h"

#include <ctype.h>
#include <string.h>

enum { SOURCE_FILE_LIMIT = 32 << 20, SOURCE_LINE_LIMIT = 200 };

struct answer {
    uint64_t key; /* the offset */
    struct frame *frames;
    int *function_lines;
};

struct source {
    char *key; /* the path */
    char *text;
    char **lines; /* within the text */
};

struct symbols {
    char *path;
    bool system;
    struct elf_file *file, *debug_file;
    bool table_read, debug_info_read, compilers_read, only_from_gcc;
    struct elf_symbols table;
    struct range *functions, *variables; /* the low half of a value is an index in the table */
    /* symbols_is_system is asked about each instruction of a function in turn. */
    const char *last_judged;
    bool last_is_system;
    struct debug_info *debug_info;
    struct answer *answers; /* stb_ds maps */
    struct source *sources;
};

struct symbols *symbols_open(const char *path)
{
    struct symbols *symbols = allocate(sizeof *symbols);
    symbols->path = string_copy(path);
    symbols->system = module_is_system(path);
    symbols->file = elf_file_open(path);
    sh_new_strdup(symbols->sources);
    return symbols;
}

void symbols_close(struct symbols *symbols)
{
    if (!symbols)
        return;
    for (long i = 0; i < hmlen(symbols->answers); i++) {
        frames_free(symbols->answers[i].frames);
        arrfree(symbols->answers[i].function_lines);
    }
    hmfree(symbols->answers);
    for (long i = 0; i < shlen(symbols->sources); i++) {
        free(symbols->sources[i].text);
        arrfree(symbols->sources[i].lines);
    }
    shfree(symbols->sources);
    debug_info_close(symbols->debug_info);
    arrfree(symbols->functions);
    arrfree(symbols->variables);
    elf_symbols_release(&symbols->table);
    elf_file_close(symbols->debug_file);
    elf_file_close(symbols->file);
    free(symbols->path);
    free(symbols);
}

/* Of several names for one address, people know the shortest: "free", not "__libc_free". */
static uint64_t preference(const char *name)
{
    size_t length = strnlen(name, 0xfff);
    return (uint64_t)(*name != '_') << 12 | (0xfff - length);
}

static void read_table(struct symbols *symbols)
{
    const struct elf_file *file = symbols->file;
    if (symbols->table_read || !file)
        return;
    symbols->table_read = true;
    /* The system's debug files are slow to load, and would make names differ between machines. */
    if (!symbols->system && !elf_file_section(file, ".*debug_info"))
        symbols->debug_file = debug_info_find_file(file, symbols->path);
    if (symbols->debug_file && elf_file_section(symbols->debug_file, ".symtab"))
        file = symbols->debug_file;
    symbols->table = elf_symbols_read_fullest(file);
    for (size_t i = 0; i < symbols->table.count; i++) {
        const Elf64_Sym *symbol = &symbols->table.entries[i];
        int type = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx == SHN_UNDEF || !symbol->st_size)
            continue;
        struct range range = {symbol->st_value, symbol->st_value + symbol->st_size,
                              preference(elf_symbols_name(&symbols->table, symbol)) << 32 | i};
        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            arrput(symbols->functions, range);
        else if (type == STT_OBJECT)
            arrput(symbols->variables, range);
    }
    ranges_sort(symbols->functions);
    ranges_sort(symbols->variables);
}

static const char *name_of(const struct symbols *symbols, const struct range *range)
{
    return elf_symbols_name(&symbols->table, &symbols->table.entries[(uint32_t)range->value]);
}

const char *symbols_linkage_name(struct symbols *symbols, uint64_t offset)
{
    read_table(symbols);
    const struct range *range = ranges_find(symbols->functions, offset);
    return range ? name_of(symbols, range) : NULL;
}

char *symbols_function(struct symbols *symbols, uint64_t offset)
{
    const char *name = symbols_linkage_name(symbols, offset);
    return name ? demangle_function(name) : NULL;
}

bool symbols_is_system(struct symbols *symbols, uint64_t offset)
{
    const char *name = symbols->system ? NULL : symbols_linkage_name(symbols, offset);
    if (name && name != symbols->last_judged) {
        AUTO_FREE char *function = demangle_function(name);
        symbols->last_judged = name;
        symbols->last_is_system = policy_is_system_code(function, NULL);
    }
    return name ? symbols->last_is_system : symbols->system;
}

char *symbols_variable(struct symbols *symbols, uint64_t offset, uint64_t *start)
{
    read_table(symbols);
    const struct range *range = ranges_find(symbols->variables, offset);
    if (range && start)
        *start = range->start;
    return range ? demangle_variable(name_of(symbols, range)) : NULL;
}

void symbols_find_functions(struct symbols *symbols, const char *name, uint64_t **offsets)
{
    read_table(symbols);
    /* Demangling is slow, but an identifier is also there to see in the mangled name. */
    const char *wanted = unqualified(name), *word = wanted + (*wanted == '~');
    int length = strncmp(word, "operator", 8) ? (int)strcspn(word, "<{[$ ") : 0;
    AUTO_FREE char *identifier = string_format("%.*s", length, word);
    EACH (range, symbols->functions) {
        const char *symbol = name_of(symbols, range);
        AUTO_FREE char *plain = strstr(symbol, identifier) ? demangle_function(symbol) : NULL;
        if (plain && !strcmp(unqualified(plain), wanted))
            arrput(*offsets, range->start);
    }
}

static struct debug_info *debug_info_of(struct symbols *symbols)
{
    read_table(symbols);
    if (!symbols->debug_info_read && symbols->file && !symbols->system)
        symbols->debug_info =
            debug_info_open(symbols->debug_file ? symbols->debug_file : symbols->file);
    symbols->debug_info_read = true;
    return symbols->debug_info;
}

void symbols_find_source(struct symbols *symbols, const char *file, uint64_t **offsets)
{
    if (debug_info_of(symbols))
        debug_info_offsets_from(symbols->debug_info, file, offsets);
}

char *symbols_part(struct symbols *symbols, uint64_t offset, uint64_t start, uint64_t address,
                   uint64_t size)
{
    return debug_info_of(symbols)
               ? debug_info_part(symbols->debug_info, offset, start, address - start, size)
               : NULL;
}

char *symbols_operand(struct symbols *symbols, const struct instruction *instruction)
{
    int base = decoder_dwarf_register(instruction->base);
    if (base < 0 || instruction->index != REGISTER_NONE || !debug_info_of(symbols))
        return NULL;
    return debug_info_pointee(symbols->debug_info, instruction->offset, base,
                              (uint64_t)instruction->displacement, instruction->size);
}

/* A file edited since the build has other text on its lines, so it counts as missing. */
static struct source read_source(const struct symbols *symbols, char *path)
{
    struct source source = {.key = path};
    struct timespec built = symbols->file->status.st_mtim;
    struct stat status;
    struct error ignored;
    size_t length;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_mtim.tv_sec == built.tv_sec ? status.st_mtim.tv_nsec <= built.tv_nsec
                                               : status.st_mtim.tv_sec < built.tv_sec))
        source.text = file_read(path, SOURCE_FILE_LIMIT, &length, &ignored);
    for (char *rest = source.text; rest;)
        arrput(source.lines, strsep(&rest, "\n"));
    return source;
}

static char **source_lines(struct symbols *symbols, char *path)
{
    if (shgeti(symbols->sources, path) < 0) {
        struct source source = read_source(symbols, path);
        shputs(symbols->sources, source);
    }
    return shgets(symbols->sources, path).lines;
}

struct target symbols_assignment(struct symbols *symbols, uint64_t offset,
                                 struct assignment *assignment)
{
    struct target target = {0};
    struct position *positions =
        debug_info_of(symbols) ? debug_info_positions(symbols->debug_info, offset) : NULL;
    *assignment = (struct assignment){0};
    if (positions && positions->path) {
        AUTO_FREE char *path = path_join(positions->folder ?: ".", positions->path);
        if (assignment_read(source_lines(symbols, path), positions->line, positions->column,
                            assignment))
            target = debug_info_target(symbols->debug_info, offset, assignment);
    }
    arrfree(positions);
    return target;
}

static struct span read_named_section(const struct elf_file *file, const char *name)
{
    const Elf64_Shdr *section = file ? elf_file_section(file, name) : NULL;
    return section ? elf_file_read_section(file, section) : (struct span){0};
}

static bool is_only_from_gcc(const struct elf_file *file)
{
    static const char *const gcc_and_linkers[] = {"GCC:*", "Linker:*", "mold *", "", NULL};
    static const char RUST_PATH[] = "library/core/src/";
    struct span notes = read_named_section(file, ".comment");
    const char *text = (const char *)notes.bytes;
    bool only = notes.size && memmem(text, notes.size, "GCC:", 4);
    for (size_t at = 0; only && at < notes.size; at += strlen(text + at) + 1)
        only = matches_any(text + at, gcc_and_linkers);
    free(notes.bytes);
    if (!only || elf_file_section(file, ".go.buildinfo"))
        return false;
    /* Go leaves no note, and neither does an older rustc. */
    struct span constants = read_named_section(file, ".rodata");
    only = !constants.size ||
           !memmem(constants.bytes, constants.size, RUST_PATH, sizeof RUST_PATH - 1);
    free(constants.bytes);
    return only;
}

bool symbols_only_from_gcc(struct symbols *symbols)
{
    if (!symbols->compilers_read)
        symbols->only_from_gcc = is_only_from_gcc(symbols->file);
    symbols->compilers_read = true;
    return symbols->only_from_gcc;
}

bool symbols_has_debug_info(struct symbols *symbols)
{
    return debug_info_of(symbols);
}

const struct elf_file *symbols_file(const struct symbols *symbols)
{
    return symbols->file;
}

static char *source_line(struct symbols *symbols, char *path, int line)
{
    char **lines = source_lines(symbols, path);
    if (line < 1 || line > arrlen(lines))
        return NULL;
    const char *text = lines[line - 1] + strspn(lines[line - 1], " \t");
    size_t length = strnlen(text, SOURCE_LINE_LIMIT);
    while (length && (isspace((unsigned char)text[length - 1]) || (text[length] & 0xc0) == 0x80))
        length--;
    return length ? string_format("%.*s", (int)length, text) : NULL;
}

static struct frame make_frame(struct symbols *symbols, uint64_t offset,
                               const struct position *position, bool inlined)
{
    struct frame frame = {
        .function = inlined ? NULL : symbols_function(symbols, offset),
        .module = string_copy(basename(symbols->path)),
        .offset = offset,
        .inlined = inlined,
    };
    if (!frame.function && position->symbol)
        frame.function = demangle_function(position->symbol);
    AUTO_FREE char *path = NULL;
    if (position->path) {
        path = path_join(position->folder ? position->folder : ".", position->path);
        frame.file = string_copy(basename(path));
        frame.line = position->line;
        frame.source = source_line(symbols, path, position->line);
    }
    frame.system = symbols->system || policy_is_system_code(frame.function, path);
    return frame;
}

static struct answer look_up(struct symbols *symbols, uint64_t offset)
{
    const struct answer *known = hmgetp_null(symbols->answers, offset);
    if (known)
        return *known;
    struct position *positions =
        debug_info_of(symbols) ? debug_info_positions(symbols->debug_info, offset) : NULL;
    if (!positions)
        arrput(positions, (struct position){0});
    struct answer answer = {.key = offset};
    EACH (position, positions) {
        arrput(answer.frames,
               make_frame(symbols, offset, position, position < &arrlast(positions)));
        arrput(answer.function_lines, position->function_line);
    }
    arrfree(positions);
    hmputs(symbols->answers, answer);
    return answer;
}

void symbols_frames(struct symbols *symbols, uint64_t offset, struct frame **frames)
{
    struct answer answer = look_up(symbols, offset);
    EACH (frame, answer.frames)
        arrput(*frames, frame_copy(frame));
}

int symbols_function_line(struct symbols *symbols, uint64_t offset, int frame)
{
    struct answer answer = look_up(symbols, offset);
    return frame < arrlen(answer.function_lines) ? answer.function_lines[frame] : 0;
}
