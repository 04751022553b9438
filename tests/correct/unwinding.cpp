/* Exceptions, cancellation and backtraces pass through short accesses. x86-64 only. */
#include "assembly.h"

#include <atomic>
#include <execinfo.h>

/* Four guarded ranges, from 1: to 5:, each with a landing pad that counts in (%rbx) and falls into
 * the next. So the count tells which range was left. */
// clang-format off
#define GUARDED(name, body) \
    ROUTINE(name, \
            ".cfi_personality 0x9b, .Lpersonality; .cfi_lsda 0x1b, .L" #name "_ranges;" \
            "10:" PUSH("%rbx") ".cfi_rel_offset %rbx, 0; mov %r8, %rbx;" body \
            "; 5: jmp 7f;" \
            "14: incl (%rbx); 13: incl (%rbx); 12: incl (%rbx); 11: incl (%rbx);" \
            "mov %rax, %rdi; 6: call _Unwind_Resume@PLT; 7:" POP("%rbx") \
            IN_SECTION(".gcc_except_table, \"a\", @progbits", \
                       ".L" #name "_ranges: .byte 0xff, 0xff, 1; .uleb128 9f - 8f; 8:" \
                       RANGE(1, 2) RANGE(2, 3) RANGE(3, 4) RANGE(4, 5) \
                       ".uleb128 6b - 10b, 7b - 6b, 0, 0; 9:"))
#define RANGE(from, to) ".uleb128 " #from "b - 10b, " #to "b - " #from "b, 1" #from "b - 10b, 0;"

__asm__(IN_SECTION(".data.rel.ro, \"aw\"", ".balign 8; .Lpersonality: .quad __gxx_personality_v0"));

using Callee = void (*)();
using Guarded = void(const void *, const void *, const void *, const void *, int *pads);
LOCAL Guarded divide_thrice, call_thrice, spin;

GUARDED(divide_thrice, "mov %rdx, %r8; xor %eax, %eax; xor %edx, %edx;"
                       "1: divl (%rdi); 2: divl (%rsi); 3: divl (%r8); 4: divl (%rcx)");
GUARDED(call_thrice, "1: mov (%rbx), %eax; 2: test %rdi, %rdi; jz 3f; mov (%rbx), %eax; call *(%rdi);"
                     "3: test %rsi, %rsi; jz 4f; mov (%rbx), %eax; call *%rsi;"
                     "4: mov (%rbx), %eax; call __cxa_rethrow@PLT");
GUARDED(spin, "1: movl $1, (%rdi); 2: mov (%rdi), %eax; 3: mov (%rdi), %ecx; 4: jmp 1b");

MARKED(traced_calls, PUSH("%rbx") "mov %rdi, %rbx;"
                     "mov (%rbx), %rax; call *%rax;" MARK "mov %rax, 8(%rbx);"
                     "mov (%rbx), %eax; call *(%rbx);" MARK "mov %rax, 16(%rbx);"
                     "lea 24(%rbx), %rdi; mov $1, %esi; mov (%rbx), %eax; call backtrace@PLT;" MARK
                     "lea 32(%rbx), %rdi; mov $2, %esi; mov (%rbx), %eax;"
                     "call *backtrace@GOTPCREL(%rip);" MARK POP("%rbx"));
// clang-format on

namespace
{
struct Counter {
    int &count;
    ~Counter()
    {
        count++;
    }
};

template <typename Body> int thrown_by(Body body)
{
    try {
        body();
    } catch (int thrown) {
        return thrown;
    }
    return 0;
}

void throw_one()
{
    touch();
    throw 1;
}

void thrown_through_calls()
{
    as_team([] {
        static const Callee callee = throw_one;
        int pads = 0;
        CHECK(thrown_by([&] { call_thrice(&callee, nullptr, nullptr, nullptr, &pads); }) == 1);
        CHECK(pads == 2);
        CHECK(thrown_by([&] { call_thrice(nullptr, (void *)callee, nullptr, nullptr, &pads); }));
        CHECK(pads == 2 + 3);
        try {
            throw 2;
        } catch (int) {
            CHECK(thrown_by([&] { call_thrice(nullptr, nullptr, nullptr, nullptr, &pads); }) == 2);
        }
        CHECK(pads == 2 + 3 + 4);
    });
}

/* Signal handler. */
void throw_number(int number, siginfo_t *, void *)
{
    touch();
    throw number;
}

const int zero = 0, one = 1;

void fault_in_each_range(const int *bad, int number)
{
    for (int failing = 0; failing < 4; failing++) {
        const int *at[] = {&one, &one, &one, &one};
        at[failing] = bad;
        int pads = 0;
        CHECK(thrown_by([&] { divide_thrice(at[0], at[1], at[2], at[3], &pads); }) == number);
        CHECK(pads == failing + 1);
    }
}

/* Only gcc lets a function clean up after its own faults; for clang, the faults are in a callee. */
#ifdef __clang__
__attribute__((noinline)) int add_up(const volatile int *const *at)
{
    int (*volatile sum)(const volatile int *const *) = [](const volatile int *const *each) {
        return *each[0] + *each[1] + *each[2];
    };
    return sum(at);
}
#else
inline int add_up(const volatile int *const *at)
{
    const volatile int *first = at[0], *second = at[1], *third = at[2];
    return *first + *second + *third;
}
#endif

void fault_in_compiled_code()
{
    static const int *volatile nowhere;
    for (int failing = 0; failing < 3; failing++) {
        const volatile int *at[] = {&one, &one, &one};
        at[failing] = nowhere;
        int destroyed = 0;
        CHECK(thrown_by([&] {
                  Counter counter{destroyed};
                  CHECK(add_up(at) < 0);
              }) == SIGSEGV);
        CHECK(destroyed == 1);
    }
}

void thrown_from_bad_access()
{
    handle(SIGSEGV, throw_number, SA_NODEFER);
    as_team([] {
        fault_in_each_range(nullptr, SIGSEGV);
        fault_in_compiled_code();
    });
}

void thrown_from_division()
{
    handle(SIGFPE, throw_number, SA_NODEFER);
    as_team([] { fault_in_each_range(&zero, SIGFPE); });
}

struct Spinner {
    std::atomic<int> spinning;
    int pads, destroyed, cleaned;
};

void *spin_until_cancelled(void *argument)
{
    auto *spinner = static_cast<Spinner *>(argument);
    Counter counter{spinner->destroyed};
    pthread_cleanup_push([](void *count) { ++*static_cast<int *>(count); }, &spinner->cleaned);
    CHECK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr) == 0);
    spin(&spinner->spinning, nullptr, nullptr, nullptr, &spinner->pads);
    pthread_cleanup_pop(false);
    return nullptr;
}

void cancelled_in_loop()
{
    for (int i = 0; i < ROUNDS; i++) {
        Spinner spinner{};
        pthread_t thread;
        CHECK(pthread_create(&thread, nullptr, spin_until_cancelled, &spinner) == 0);
        while (!spinner.spinning)
            CHECK(usleep(50) == 0);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
        CHECK(spinner.pads >= 1 && spinner.pads <= 4);
        CHECK(spinner.destroyed == 1 && spinner.cleaned == 1);
    }
}

void *own_return_address()
{
    touch();
    return __builtin_return_address(0);
}

void return_addresses()
{
    as_team([] {
        struct {
            void *(*callee)();
            void *found[5];
        } calls = {own_return_address, {}};
        reinterpret_cast<void (*)(void *)>(code_of(traced_calls))(&calls);
        for (int i = 0; i < 4; i++)
            CHECK(calls.found[i] == AT(traced_calls, i));
        CHECK(calls.found[4] != nullptr);
    });
}
} // namespace

MAIN(CASE(thrown_through_calls), CASE(thrown_from_bad_access), CASE(thrown_from_division),
     CASE(cancelled_in_loop), CASE(return_addresses))
