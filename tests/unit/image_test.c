/* Which functions and instructions may be patched, and how they are described. */
#include "harness/program/eh_frame.h"
#include "tests/unit/subject.h"

#include <dlfcn.h>
#include <unistd.h>

enum {
    READS = INSTRUCTION_READS,
    WRITES = INSTRUCTION_WRITES,
    UPDATES = READS | WRITES,
    CALLS_IMPORT = INSTRUCTION_CALLS | INSTRUCTION_NAMED,
    JUMPS_TO_IMPORT = INSTRUCTION_JUMPS | INSTRUCTION_NAMED,
    RAX = 0,
    RCX = 1,
    RBP = 5,
    RDI = 7,
    NONE = REGISTER_NONE,
};

#define FRAME "push %rbp; .cfi_def_cfa_offset 16; mov %rsp,%rbp; .cfi_def_cfa_register 6;"
#define DECOY ".byte 0x89,0x01;" /* reads as mov %eax,(%rcx) */

/* Each is the body of a function, with the one site that it has, if any. */
static const struct {
    const char *code;
    struct instruction site; /* flags, base, index, scale, size, relative_at, opcode_at */
} snippets[] = {
#define SITE(...)                                                                                  \
    {                                                                                              \
        0, 0, 0, __VA_ARGS__, .form = 0                                                            \
    }
#define SITE_AT(displacement, ...)                                                                 \
    {                                                                                              \
        0, displacement, 0, __VA_ARGS__, .form = 0                                                 \
    }
    {"mov -8(%rax,%r9,4),%edx", SITE_AT(-8, READS, RAX, 9, 4, 4, 0, 0)},
    {"movb $1,(%r12)", SITE(WRITES, 12, NONE, 0, 1, 0, 0)},
    {"lock addq $1,(%rdi)", SITE(UPDATES | INSTRUCTION_ATOMIC, RDI, NONE, 0, 8, 0, 0)},
    {"xchg %eax,(%rcx)",
     SITE(UPDATES | INSTRUCTION_ATOMIC | INSTRUCTION_EXCHANGES, RCX, NONE, 0, 4, 0, 0)},
    {"vmovdqu64 %zmm0,128(%rax)", SITE_AT(128, WRITES, RAX, NONE, 0, 64, 0, 0)},
    {"fxsave (%rax)", SITE(WRITES, RAX, NONE, 0, 255, 0, 0)},
    {"rep movsq", SITE(WRITES | INSTRUCTION_REPEATS, RDI, NONE, 0, 8, 0, 0)},
    {"rep stosb", SITE(WRITES | INSTRUCTION_REPEATS, RDI, NONE, 0, 1, 0, 0)},
    {"movl $7,variable(%rip)", SITE(WRITES, REGISTER_NEXT_PC, NONE, 0, 4, 2, 0)},
    {"notrack call *8(%r8)", SITE_AT(8, READS | INSTRUCTION_CALLS, 8, NONE, 0, 8, 0, 2)},
    {"jmp *(%rax)", SITE(READS | INSTRUCTION_JUMPS, RAX, NONE, 0, 8, 0, 0)},
    {"call getpid@PLT", SITE(CALLS_IMPORT, NONE, NONE, 0, 0, 1, 0)},
    {"jmp getppid@PLT", SITE(JUMPS_TO_IMPORT, NONE, NONE, 0, 0, 1, 0)},
    {"call *getuid@GOTPCREL(%rip)", SITE(CALLS_IMPORT, NONE, NONE, 0, 0, 2, 0)},
    {"mov 8(%rbp),%eax", SITE_AT(8, READS, RBP, NONE, 0, 4, 0, 0)},
    {FRAME "mov -8(%rbp),%eax", {0}},
    {".cfi_def_cfa 6,16; mov -8(%rbp),%eax", {0}},
    {"mov 8(%rsp),%eax; call *8(%rsp); push (%rax); pop (%rax); mov %fs:40,%rax", {0}},
    {"lea 8(%rax),%rax; nopw (%rax); prefetcht0 (%rax); mov (%eax),%eax; movabs 8,%eax", {0}},
    {"vpgatherdd %ymm0,(%rax,%ymm1),%ymm2; syscall; pushf; call *%rax; repe cmpsb", {0}},
    {"mov constant(%rip),%eax; mov getgid@GOTPCREL(%rip),%rax; cmpb $0,0x7fff8000(%rax)", {0}},
    {"call f0@PLT; call __asan_load4@PLT; call __tls_get_addr@PLT; call abort@PLT", {0}},
    {"jne getpid@PLT", {0}},
    {".cfi_signal_frame; mov (%rax),%eax", {0}},
    {".cfi_undefined 16; mov (%rax),%eax", {0}},
    /* Data among the code. */
    {"ret;" DECOY, {0}},
    {"jmp 1f;" DECOY "1: incl (%rax)",
     SITE(UPDATES | INSTRUCTION_DIVISIBLE, RAX, NONE, 0, 4, 0, 0)},
    {"call 1f;" DECOY "1: pop %rax", {0}},
    {"lea 1f(%rip),%rax; jmp *%rcx; 1:" DECOY, {0}},
    {"jmp *%rcx;" DECOY ".byte 0x06", {0}},
    {".byte 0x06;" DECOY, {0}},
    /* The case of a switch, and a branch over a prefix. */
    {"jmp *%rcx; mov %eax,(%rcx)", SITE(WRITES, RCX, NONE, 0, 4, 0, 0)},
    {"je 1f; lock; 1: incl (%rax)", SITE(UPDATES | INSTRUCTION_ATOMIC, RAX, NONE, 0, 4, 0, 0)},
};

static void check_snippet(struct program *program, size_t index)
{
    AUTO_FREE char *name = string_format("f%zu", index);
    struct instruction *found = decode(program, name), wanted = snippets[index].site;
    if (arrlen(found) != (wanted.flags != 0))
        fail_msg("%td sites in: %s", arrlen(found), snippets[index].code);
    EACH (site, found) {
        AUTO_FREE char *target = target_of(program, site);
        if (wanted.relative_at)
            assert_true(target && strstr(snippets[index].code, target));
        if (wanted.base != REGISTER_NEXT_PC)
            assert_int_equal(site->displacement, wanted.displacement);
        assert_memory_equal(&site->flags, &wanted.flags,
                            offsetof(struct instruction, opcode_at) + 1 -
                                offsetof(struct instruction, flags));
    }
    arrfree(found);
}

static void only_instructions_that_can_be_moved_are_sites(void **state)
{
    (void)state;
    AUTO_FREE char *source =
        string_copy(".data; .type variable,@object; variable: .long 0;"
                    ".size variable,4; .section .rodata; constant: .long 0; .text\n");
    for (size_t i = 0; i < COUNT_OF(snippets); i++)
        string_append(&source,
                      ".globl f%zu; .type f%zu,@function; f%zu: .cfi_startproc; %s; ret;"
                      ".cfi_endproc; .size f%zu,.-f%zu\n",
                      i, i, i, snippets[i].code, i, i);
    static const char *const links[] = {"-Wl,-z,lazy,-z,norelro", "-Wl,-z,now,-z,ibtplt"};
    for (size_t link = 0; link < COUNT_OF(links); link++) {
        AUTO_FREE char *compiler =
            string_format("gcc -shared -Wa,--noexecstack %s -x assembler", links[link]);
        struct program program = build(compiler, source, "snippets.so");
        for (size_t i = 0; i < COUNT_OF(snippets); i++)
            check_snippet(&program, i);
        program_release(&program);
    }
}

static void a_load_may_pass_a_store_only_across_arithmetic(void **state)
{
    (void)state;
    static const struct {
        const char *between, *load;
        bool passes;
    } cases[] = {
        {"", "mov (%rsi),%eax", true},
        {"lea 8(%rdx),%rcx; xor %edx,%edx", "movzbl (%rsi),%eax", true},
        {"mfence", "mov (%rsi),%eax", false},
        {"lock orq $0,(%rsp)", "mov (%rsi),%eax", false},
        {"xchg %eax,-8(%rsp)", "mov (%rsi),%eax", false},
        {"cpuid", "mov (%rsi),%eax", false},
        {"syscall", "mov (%rsi),%eax", false},
        {"call *%rax", "mov (%rsi),%eax", false},
        {"cmpl $0,(%rdx)", "mov (%rsi),%eax", false},
        {"", "mov (%rsi),%al", false},
        {"", "movsbl (%rsi),%eax", false},
    };
    AUTO_FREE char *source = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        string_append(
            &source,
            ".globl f%zu; .type f%zu,@function; f%zu: .cfi_startproc; movl $1,(%%rdi); %s; "
            "%s; ret; .cfi_endproc; .size f%zu,.-f%zu\n",
            i, i, i, cases[i].between, cases[i].load, i, i);
    struct program program =
        build("gcc -shared -Wa,--noexecstack -x assembler", source, "pairs.so");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = string_format("f%zu", i);
        struct instruction *sites = decode(&program, name);
        assert_int_equal(sites->next_load,
                         cases[i].passes ? arrlast(sites).offset - sites->offset : 0);
        arrfree(sites);
    }
    program_release(&program);
}

static const char counter[] = "#include <unistd.h>\nint count;\n"
                              "int main(int n, char **words) { count = n; return !getpid(); }\n";

static void a_program_has_its_own_sites_and_no_others(void **state)
{
    (void)state;
    static const char *const compilers[] = {"gcc -O0", "gcc -O2 -no-pie -fno-plt", "clang -O0",
                                            "gcc -O0 -fno-asynchronous-unwind-tables"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        struct program program = build(compilers[i], counter, "counter");
        struct instruction *found = decode(&program, NULL);
        AUTO_FREE char *targets = NULL;
        EACH (site, found) {
            AUTO_FREE char *target = target_of(&program, site);
            string_append(&targets, "%s ", target ? target : "?");
        }
        assert_string_equal(targets, "count getpid ");
        assert_false(image_has_unreachable_code(program_image(&program, 0)));
        assert_int_equal(
            image_function_at(program_image(&program, 0), function_offset(&program, "_start")), -1);
        arrfree(found);
        program_release(&program);
    }
}

/* A stripped library of one long function with no unwind entry, and then `tail`. */
static void check_stripped(const char *tail, long sites)
{
    AUTO_FREE char *source =
        string_format(".text; .rept 200; incl (%%rdi); .endr; ret; %s\n", tail);
    struct program program =
        build("gcc -shared -s -nostdlib -Wa,--noexecstack -x assembler", source, "stripped.so");
    struct instruction *found = decode(&program, NULL);
    assert_int_equal(arrlen(found), sites);
    assert_int_equal(image_has_unreachable_code(program_image(&program, 0)), !sites);
    arrfree(found);
    program_release(&program);
}

static void code_with_no_bounds_is_decoded_only_if_it_holds_no_data(void **state)
{
    (void)state;
    check_stripped("nop; incl (%rsi); ret", 201);
    check_stripped(DECOY ".quad 0", 0);
    check_stripped("mov 1f(%rip),%eax; ret; 1:" DECOY, 0);
    check_stripped("jmp 1f+1; 1:" DECOY, 0);
    assert_true(image_has_unreachable_code(NULL));
}

static void a_restartable_sequence_and_its_arming_have_no_sites(void **state)
{
    (void)state;
    static const char source[] =
        ".data; .balign 32; 3: .long 0,0; .quad 1f,2f-1f,4f; .text; .cfi_startproc;"
        "incl (%rax); lea 3b(%rip),%rax; mov %rax,8(%rdi); 1: cmp %esi,4(%rdi); incq (%rdx);"
        "2: incl (%rcx); ret; .long 0x53053053; 4: ret; .cfi_endproc\n";
    struct program program =
        build("gcc -shared -s -Wa,--noexecstack -x assembler", source, "sequence.so");
    struct instruction *found = decode(&program, NULL);
    assert_int_equal(arrlen(found), 2);
    assert_int_equal(found[0].base, RAX);
    assert_int_equal(found[1].base, RCX);
    arrfree(found);
    program_release(&program);
}

static void a_linked_in_sanitizer_is_left_alone(void **state)
{
    (void)state;
    struct program program = build("gcc -fsanitize=address -static-libasan", counter, "checked");
    struct image *image = program_image(&program, 0);
    assert_in_range(arrlen(image_functions(image)), 1, 20);
    assert_true(image_function_at(image, function_offset(&program, "main")) >= 0);
    assert_int_equal(image_function_at(image, function_offset(&program, "malloc")), -1);
    program_release(&program);
}

static void libc_offers_only_leaves_whose_checksums_match_memory(void **state)
{
    (void)state;
    Dl_info libc;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    const uint8_t *base = libc.dli_fbase;
    struct program program = {0};
    program_module(&program, hash_bytes(base, MODULE_KEY_BYTES), libc.dli_fname, false);
    struct image *image = program_image(&program, 0);
    assert_non_null(image);
    assert_int_equal(arrlen(image_functions(image)), 2);
    struct instruction *found = decode(&program, "getenv");
    assert_non_null(found);
    EACH (site, found)
        assert_int_equal(site->checksum, instruction_checksum(base + site->offset, site->length));
    arrfree(found);
    program_release(&program);
}

static void a_changed_file_gives_nothing(void **state)
{
    (void)state;
    struct program program = build("gcc -g", counter, "changing");
    uint64_t offset = function_offset(&program, "main");
    struct frame *frames = NULL;
    symbols_frames(program_symbols(&program, 0), offset, &frames);
    assert_null(image_open("changing", program.modules[0]->key + 1));
    assert_null(image_open("subject.c", 0));
    assert_non_null(image_functions(program_image(&program, 0)));
    assert_int_equal(truncate("changing", 0), 0);
    assert_null(decode(&program, NULL));
    symbols_frames(program_symbols(&program, 0), offset + 1, &frames);
    assert_int_equal(frames[0].line, 3);
    assert_int_equal(frames[1].line, 0);
    frames_free(frames);
    program_release(&program);
}

static void damaged_unwind_tables_give_ordered_functions(void **state)
{
    (void)state;
    struct elf_file *file = elf_file_open("/proc/self/exe");
    struct span spans[] = {elf_file_read_section(file, elf_file_section(file, ".eh_frame_hdr")),
                           elf_file_read_section(file, elf_file_section(file, ".eh_frame"))};
    struct random random = {1};
    for (int round = 0; round < 2000; round++) {
        struct unwind_entry *entries = eh_frame_entries(spans[0], spans[1]);
        assert_true(round > 0 || arrlen(entries) > 20);
        uint64_t end = 0;
        EACH (entry, entries) {
            assert_true(entry->function.offset >= end && entry->function.size > 0);
            end = (uint64_t)entry->function.offset + entry->function.size;
        }
        arrfree(entries);
        struct span *victim = &spans[random_chance(&random, 0.9)];
        victim->bytes[random_below(&random, victim->size)] = random_next(&random);
    }
    free(spans[0].bytes);
    free(spans[1].bytes);
    elf_file_close(file);
}

int main(void)
{
    if (!decoder_knows(EM_X86_64))
        return puts("this machine has no decoder"), 77;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_instructions_that_can_be_moved_are_sites),
        cmocka_unit_test(a_load_may_pass_a_store_only_across_arithmetic),
        cmocka_unit_test(a_program_has_its_own_sites_and_no_others),
        cmocka_unit_test(code_with_no_bounds_is_decoded_only_if_it_holds_no_data),
        cmocka_unit_test(a_restartable_sequence_and_its_arming_have_no_sites),
        cmocka_unit_test(a_linked_in_sanitizer_is_left_alone),
        cmocka_unit_test(libc_offers_only_leaves_whose_checksums_match_memory),
        cmocka_unit_test(a_changed_file_gives_nothing),
        cmocka_unit_test(damaged_unwind_tables_give_ordered_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
