#include "harness/program/policy.h"

#include "harness/common/memory.h"
#include "harness/program/symbols.h"

#include <string.h>

static const char *const libc_names[] = {"libc.so*", "libc-[0-9]*.so", NULL};

/* These run with signals blocked, or under our own handlers, where a trap would kill. */
static const char *const untouchable_modules[] = {
    "ld-linux*",        "ld-[0-9]*.so",    "ld-musl-*",     "ld64.so*",      "linux-vdso*",
    "\\[vdso]",         "libpthread[.-]*", "libdl[.-]*",    "librt[.-]*",    "libgcc_s[.-]*",
    "lib[altm]san.so*", "libubsan.so*",    "libhwasan.so*", "libclang_rt.*", NULL};

static const char *const other_system_modules[] = {
    "libstdc++[.-]*", "libc++.so*",   "libc++abi.so*", "libunwind.so*",  "libm.so*",
    "libm-[0-9]*.so", "libmvec[.-]*", "libatomic.so*", "libgomp[.-]*",   "libomp.so*",
    "libiomp5.so*",   "libstd-*.so",  "libnss_*",      "libresolv[.-]*", NULL};

/* They share state without a lock, and libc calls none of them with signals blocked. */
static const char *const libc_leaves[] = {"getenv", "strtok_r", NULL};

static const char *const sanitizer_functions[] = {"*__[altm]san*", "*__ubsan*",  "*__hwasan*",
                                                  "*__sanitizer*", "*__sancov*", "*__intercept*",
                                                  "_Zn[wa]m*",     "_Zd[la]Pv*", NULL};

/* These are spread through a sanitizer's runtime, and no program defines its own. */
static const char *const sanitizer_landmarks[] = {"__interceptor_*",
                                                  "___interceptor_*",
                                                  "__ubsan_handle_*",
                                                  "__sanitizer_get_*",
                                                  "__asan_backtrace_*",
                                                  "__asan_*demangle*",
                                                  NULL};

/* Go blocks signals out of our sight, and OpenGL's dispatchers rewrite their stubs as they run. */
static const char *const foreign_sections[] = {".go.buildinfo", "*.gopclntab", "wtext", NULL};

/* V8 copies its built-in code, and the start-up files' runs before or after any thread. */
static const char *const generated_functions[] = {"Builtins_*",
                                                  "v8_*",
                                                  "*register_tm_clones",
                                                  "__do_global_?tors_aux",
                                                  "frame_dummy",
                                                  "_init",
                                                  "_fini",
                                                  "_start",
                                                  NULL};

static const char *const uninteresting_callees[] = {
    /* They never return, or return twice. */
    "__stack_chk_fail", "__assert*_fail", "abort", "exit", "_[eE]xit", "quick_exit", "pthread_exit",
    "err", "errx", "*longjmp*", "*setjmp", "[gs]etcontext", "swapcontext", "vfork", "__cxa_throw*",
    "__cxa_rethrow", "__cxa_bad_*", "_Unwind_Resume", "_ZSt*__throw_*", "_ZSt9terminatev",
    "__libc_start_main",
    /* The compiler put them there, and they touch nothing that the program shares. */
    "__tls_get_addr", "__errno_location", "__[altm]san_*", "__ubsan_*", "__hwasan_*",
    "__sanitizer_*", "mcount", "__fentry__", "__cxa_finalize", NULL};

static const char *const system_functions[] = {
    "std::*",       "__gnu_cxx::*",  "__cxxabiv1::*", "__gthread_*",      "core::*",
    "alloc::*",     "<std::*",       "<core::*",      "<alloc::*",        "__rust*",
    "hashbrown::*", "<hashbrown::*", "_start",        "operator new*",    "operator delete*",
    "__[altm]san*", "__ubsan*",      "__sanitizer*",  "*__interceptor_*", NULL};

static const char *const closure_callers[] = {"*::_M_run*",
                                              "*::_M_invoke*",
                                              "std::__invoke*",
                                              "std::__1::__thread_proxy*",
                                              "std::call_once*",
                                              "*_short_backtrace*",
                                              "*::call_once*",
                                              "std::panicking::*try*",
                                              "std::panicking::catch_unwind*",
                                              "std::thread::*scope",
                                              NULL};

static const char *const system_sources[] = {
    "/usr/include/*", "*/include/c++/*", "*/lib/gcc/*", "*/lib/clang/*",
    "/rustc/*",       "/rust/deps/*",    NULL};

bool module_is_system(const char *path)
{
    const char *name = basename(path);
    return matches_any(name, libc_names) || matches_any(name, untouchable_modules) ||
           matches_any(name, other_system_modules);
}

bool policy_allows_call(const char *callee)
{
    return !matches_any(callee, uninteresting_callees);
}

bool policy_is_system_code(const char *function, const char *source_path)
{
    return (function && matches_any(function, system_functions)) ||
           (source_path && matches_any(source_path, system_sources));
}

bool policy_may_inline_user_code(const char *function)
{
    return matches_any(function, closure_callers);
}

/* The functions in a symbol table that match, in order. The value is 1 for a clone or a part. */
static struct range *functions_named(const struct elf_symbols *symbols, const char *const *globs)
{
    struct range *ranges = NULL;
    for (size_t i = 0; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->entries[i];
        const char *name = elf_symbols_name(symbols, symbol);
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            matches_any(name, globs))
            arrput(ranges, ((struct range){symbol->st_value, symbol->st_value + symbol->st_size,
                                           strchr(name, '.') != NULL}));
    }
    ranges_sort(ranges);
    return ranges;
}

/*
 * Finds a sanitizer's runtime in an executable. Its static functions can have any name or none, but
 * it is linked in one piece, so all that lies between its landmarks is also its own.
 */
static struct range *find_sanitizer(const struct elf_file *file, struct range *stretch)
{
    if (!elf_file_section(file, ".preinit_array"))
        return NULL;
    struct elf_symbols symbols = elf_symbols_read_fullest(file);
    struct range *landmarks = functions_named(&symbols, sanitizer_landmarks);
    EACH (landmark, landmarks) {
        /* The linker gathers cold parts elsewhere, among the program's own. */
        if (!landmark->value)
            *stretch =
                (struct range){stretch->end ? stretch->start : landmark->start, landmark->end, 0};
    }
    struct range *named = landmarks ? functions_named(&symbols, sanitizer_functions) : NULL;
    arrfree(landmarks);
    elf_symbols_release(&symbols);
    return named;
}

static struct range *find_libc_leaves(const struct elf_file *file)
{
    struct elf_symbols symbols = elf_symbols_read(file, elf_file_section(file, ".dynsym"));
    struct range *leaves = functions_named(&symbols, libc_leaves);
    elf_symbols_release(&symbols);
    return leaves;
}

/* The executable sections, less those that the linker and the start-up files fill. */
static struct range *find_code(const struct elf_file *file)
{
    struct range *code = NULL;
    EACH (section, file->sections)
        if (section->sh_flags & SHF_EXECINSTR && !elf_file_section_is(file, section, ".*plt*") &&
            !elf_file_section_is(file, section, ".init") &&
            !elf_file_section_is(file, section, ".fini"))
            arrput(code,
                   ((struct range){section->sh_addr, section->sh_addr + section->sh_size, 0}));
    EACH (segment, file->segments)
        if (!file->sections && segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            arrput(code,
                   ((struct range){segment->p_vaddr, segment->p_vaddr + segment->p_filesz, 0}));
    ranges_sort(code);
    return code;
}

struct range *policy_code(const struct elf_file *file, const char *path)
{
    if (matches_any(basename(path), untouchable_modules))
        return NULL;
    return matches_any(basename(path), libc_names) ? find_libc_leaves(file) : find_code(file);
}

bool policy_allows_guessed_bounds(const struct elf_file *file)
{
    for (const char *const *name = foreign_sections; *name; name++)
        if (elf_file_section(file, *name))
            return false;
    return true;
}

bool policy_allows_without_unwinding(const char *function)
{
    return !matches_any(function, generated_functions);
}

struct function *policy_patchable(const struct elf_file *file, const struct range *allowed,
                                  const struct unwind_entry *entries)
{
    struct range stretch = {0}, *sanitizer = find_sanitizer(file, &stretch);
    struct function *functions = NULL;
    EACH (entry, entries) {
        struct function function = entry->function;
        const struct range *home = ranges_find(allowed, function.offset);
        if (home && function.offset + function.size <= home->end && !entry->special &&
            !ranges_find(sanitizer, function.offset) &&
            (function.offset < stretch.start || function.offset >= stretch.end))
            arrput(functions, function);
    }
    arrfree(sanitizer);
    return functions;
}
