#include "harness/program/demangle.h"
#include "harness/program/policy.h"
#include "tests/unit/subject.h"

static void names_are_short(void **state)
{
    (void)state;
    static const char *const functions[][2] = {
        {"", ""},
        {"fill.part.0.cold", "fill"},
        {"memcpy@GLIBC_2.2.5", "memcpy"},
        {"_ZNSt6vectorIdSaIdEE17_M_default_appendEm.isra.0", "std::vector<>::_M_default_append"},
        {"_ZN3Foo3barEv._omp_fn.0", "Foo::bar"},
        {"_ZN12_GLOBAL__N_14nameB5cxx11Ev", "name"},
        {"_ZN3FoolsEi", "Foo::operator<<"},
        {"_ZN3FooIiEptEv", "Foo<>::operator->"},
        {"_ZZNK3Foo3runEiENKUliE_clEi", "Foo::run::{lambda#1}::operator()"},
        {"_ZNSt8functionIFviEEclEi", "std::function<>::operator()"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.42", "core::ptr::drop_in_place"},
        {"_ZN49_$LT$a..Queue$LT$T$GT$$u20$as$u20$b..ops..Put$GT$3put17h0123456789abcdefE",
         "<a::Queue<> as b::ops::Put>::put"},
        {"_RNvNtCs1234_5queue4slot4take", "queue::slot::take"},
        {"_RINvCs1234_1g7next_idhEB2_", "g::next_id"},
        {"_RNvMs_NtCshhNdl82Kjmm_1g1mNtB4_1P2go", "g::m::P::go"},
        {"_RNCINvMNtCshhNdl82Kjmm_1g1mINtB5_1QhE3genhE0B7_", "g::m::Q<>::gen::{{closure}}"},
        {"_RNvXs0_NtCshhNdl82Kjmm_1g1mINtB5_1QhENtB5_2Tr1tB7_", "<g::m::Q<> as g::m::Tr>::t"},
    };
    static const char *const variables[][2] = {{"count.0", "count"},
                                               {"next.count", "count"},
                                               {"count.lto_priv.0", "count"},
                                               {"_ZZ4nextvE5count", "next::count"}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        AUTO_FREE char *name = demangle_function(functions[i][0]);
        assert_string_equal(name, functions[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        AUTO_FREE char *name = demangle_variable(variables[i][0]);
        assert_string_equal(name, variables[i][1]);
    }
}

static const char inlining[] = "static inline __attribute__((always_inline)) void note(int value)\n"
                               "{\n"
                               "\tstatic volatile int seen[2];\n"
                               "\tseen[1] = value;  \r\n"
                               "}\n"
                               "int main(int count, char **words)\n"
                               "{\n"
                               "\tnote(count);\n"
                               "}\n";

/* The frames at the one site of a program, as text. Caller frees. */
static char *describe_site(struct program *program)
{
    struct instruction *found = decode(program, NULL);
    struct frame *frames = NULL;
    assert_int_equal(arrlen(found), 1);
    program_site_frames(program, program_site(program, (struct site){.instruction = found[0]}),
                        &frames);
    char *text = target_of(program, found);
    EACH (frame, frames)
        string_append(&text, " | %s%s%s:%d %s", frame->system ? "system " : "",
                      frame->inlined ? "inlined " : "", frame->function, frame->line,
                      frame->source ? frame->source : "-");
    frames_free(frames);
    arrfree(found);
    program_release(program);
    return text;
}

static void expect_after(const char *command, const char *expected)
{
    struct program program = {0};
    shell(command);
    add_module(&program, "subject");
    AUTO_FREE char *text = describe_site(&program);
    assert_string_equal(text, expected);
}

static void frames_follow_inlined_calls(void **state)
{
    (void)state;
    if (!decoder_knows(EM_X86_64))
        skip();
    static const char *const whole = "seen | inlined note:4 seen[1] = value; | main:8 note(count);";
    save("subject.c", inlining);
    expect_after("gcc -O0 -gdwarf-4 -gz subject.c -o subject", whole);
    if (system("objcopy --help | grep -q zstd") == 0) /* from binutils 2.40 */
        expect_after("gcc -O2 -g subject.c -o full && "
                     "objcopy --compress-debug-sections=zstd full subject",
                     whole);
    expect_after("gcc -O2 -g -flto subject.c -o subject", whole);
    expect_after("gcc -O2 -g -gsplit-dwarf subject.c -o subject", whole);
    expect_after("gcc -O2 subject.c -o subject", "seen | main:0 -");
    expect_after("gcc -O2 -g subject.c -o full && objcopy --only-keep-debug full subject.debug && "
                 "objcopy -S --add-gnu-debuglink=subject.debug full subject",
                 whole);
    expect_after("clang -O0 -g subject.c -o subject", whole);
    expect_after("touch -d yesterday subject", "seen | inlined note:4 - | main:8 -");
}

static void memory_is_named_by_its_types(void **state)
{
    (void)state;
    if (!decoder_knows(EM_X86_64))
        skip();
    static const char source[] = "typedef struct { long id; struct { int x, y; } at[2]; } shape;\n"
                                 "shape shapes[4];\n"
                                 "void move(shape *it) { it->at[1].y = 1; }\n"
                                 "int main(void) { shapes[2].at[0].y = 1; }\n";
    static const char *const compilers[] = {"gcc -O2 -g", "gcc -O2 -gdwarf-4", "clang -O2 -g"};
    for (size_t i = 0; i < COUNT_OF(compilers); i++) {
        struct program program = build(compilers[i], source, "shapes");
        struct symbols *symbols = program_symbols(&program, 0);
        struct instruction *direct = decode(&program, "main"), *pointed = decode(&program, "move");
        uint64_t start, address = direct->offset + direct->length + direct->displacement;
        free(symbols_variable(symbols, address, &start));
        AUTO_FREE char *part = symbols_part(symbols, direct->offset, start, address, 4);
        AUTO_FREE char *pair = symbols_part(symbols, direct->offset, start, address - 4, 8);
        AUTO_FREE char *operand = symbols_operand(symbols, pointed);
        assert_string_equal(part, "[2].at[0].y");
        assert_string_equal(pair, "[2].at[0]");
        assert_string_equal(operand, "it->at[1].y");
        arrfree(direct);
        arrfree(pointed);
        program_release(&program);
    }
}

static void the_standard_library_is_known_wherever_it_is(void **state)
{
    (void)state;
    assert_true(module_is_system("/lib/x86_64-linux-gnu/libc.so.6"));
    assert_true(module_is_system("libstdc++.so.6.0.30"));
    assert_false(module_is_system("/usr/lib/libcrypto.so.3"));
    assert_false(module_is_system("libmagic.so.1"));
    assert_true(policy_is_system_code("hashbrown::map::HashMap<>::get", NULL));
    if (!decoder_knows(EM_X86_64))
        skip();
    struct program program =
        build("g++ -O2 -g",
              "#include <atomic>\nstd::atomic<int> n;\nint main() { n.fetch_add(1); }\n", "atomic");
    AUTO_FREE char *text = describe_site(&program);
    assert_non_null(strstr(text, "n | system inlined std::__atomic_base<>::fetch_add:"));
    assert_non_null(strstr(text, " | main:3 "));
}

static void a_missing_file_still_gives_a_frame(void **state)
{
    (void)state;
    struct symbols *symbols = symbols_open("/nowhere/libgone.so");
    struct frame *frames = NULL;
    symbols_frames(symbols, 0x1a2b, &frames);
    AUTO_FREE char *text = frame_describe(frames);
    assert_string_equal(text, "libgone.so+0x1a2b");
    assert_null(symbols_variable(symbols, 0x1a2b, NULL));
    frames_free(frames);
    symbols_close(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_short),
        cmocka_unit_test(frames_follow_inlined_calls),
        cmocka_unit_test(memory_is_named_by_its_types),
        cmocka_unit_test(the_standard_library_is_known_wherever_it_is),
        cmocka_unit_test(a_missing_file_still_gives_a_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
