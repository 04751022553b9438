#include "harness/runtime/stubs.h"

#ifdef __x86_64__

#include "harness/runtime/shadow.h"

#include <stddef.h>

/*
 * A call to the probe, with the offset of each instruction:
 *
 *      0  lea   -128(%rsp), %rsp      skip the red zone
 *      5  push  %rdi
 *      6  lea   OPERAND, %rdi
 *     14  push  $TICKET
 *     19  call  *HEAD(%rip)           which returns with all of that undone
 */
enum { AT_SAVE = 5, AT_OPERAND = 6, AT_TICKET = 14, AT_CALL = 19, PROBE_CALL_BYTES = 25 };
enum { RED_ZONE = 128, PUSH_BYTES = 6 };
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI }; /* as they are encoded */
enum { STATUS_FLAGS = 0xd5, DIRECTION_FLAG = 0x400, OVERFLOW_FLAG = 0x800 };

/*
 * A program linked for a fixed address has no room below it. For the others the top byte is no
 * instruction, and raises SIGILL. The farthest come first, to leave the most room for brk.
 */
#define DISTANCE(top) (int32_t)((uint32_t)(top) << 24 | 0xcccccc)
const int32_t stubs_distances[] = {
    DISTANCE(0xcc), DISTANCE(0xce), DISTANCE(0xd6), DISTANCE(0xea), DISTANCE(0x61),
    DISTANCE(0x3f), DISTANCE(0x2f), DISTANCE(0x1f), DISTANCE(0x0e), 0};

_Static_assert(offsetof(struct own_shortcut, stamp) == 8 &&
                   offsetof(struct own_shortcut, frame) == 16 &&
                   offsetof(struct shortcut, address_mask) == 8 &&
                   offsetof(struct shortcut, window) == 12 &&
                   offsetof(struct shortcut, telling_bits) == 16 &&
                   sizeof(struct visit_count) == 8 && sizeof(struct shadow_mark) == 16 &&
                   offsetof(struct shadow_cell, written) == 16,
               "the probe's entry knows these");

#define TEXT(value) #value
#define NUMBER(macro) TEXT(macro)

/*
 * An entry of the probe keeps each register in its own red zone, in the order of their encoding.
 * The places of rsp and rdi hold the flags instead: as lahf and seto give them, and as pushf does.
 */
/* clang-format off */
__asm__(
    ".text\n"
    ".macro each_other_register act\n"
    "    \\act r8, -64; \\act r9, -56; \\act r10, -48; \\act r11, -40\n"
    ".endm\n"
    ".macro save name, at; mov %\\name, \\at(%rsp); .endm\n"
    ".macro load name, at; mov \\at(%rsp), %\\name; .endm\n"
    ".macro enter_probe\n"
    "    save rax, -128; save rcx, -120; save rdx, -112\n"
    "    lahf; seto %al; save rax, -96\n"
    ".endm\n"
    ".macro leave_probe\n"
    "    load rax, -96; add $127, %al; sahf\n"
    "    load rax, -128; load rcx, -120; load rdx, -112; load rdi, 16\n"
    "    ret $144\n"
    ".endm\n"
    ".macro shortcut mark, ticket_bits\n"
    "    .p2align 8\n"
    "    enter_probe\n"
    "    mov own_shortcut@gottpoff(%rip), %rdx\n"
    "    mov %rdi, %rcx; shr $" NUMBER(SHADOW_TAG_SHIFT) ", %rcx\n"
    "    imul $" NUMBER(SHADOW_SPREAD) ", %ecx, %eax; add %edi, %eax\n"
    "    and shortcut+8(%rip), %eax; shl $2, %eax; add shortcut(%rip), %rax\n" /* the cell */
    "    xor %fs:8(%rdx), %rcx\n"                             /* the owner that is expected */
    "    mov %fs:(%rdx), %rdx; test %rdx, %rdx; jz 3f\n"
    "    xor \\mark(%rax), %rcx; jnz 2f\n"
    "1:  mov 8(%rsp), %ecx; lea -8*(\\ticket_bits)(%rdx,%rcx,8), %rdx\n" /* the count */
    "    movzwl 4(%rdx), %ecx; cmp shortcut+12(%rip), %cx; jne 3f\n"
    "    mov (%rdx), %ecx; inc %ecx; mov %ecx, (%rdx); mov %ecx, \\mark+8(%rax)\n"
    "    mov 8(%rsp), %ecx; mov %ecx, \\mark+12(%rax); mov %dil, \\mark+15(%rax)\n"
    "    leave_probe\n"
    "2:  test %rcx, shortcut+16(%rip); jnz 6f\n"
    "    xor %rcx, \\mark(%rax); jmp 1b\n"
    "6:  and $" NUMBER(OWNER_MANY | OWNER_TAG) ", %ecx; cmp $" NUMBER(OWNER_MANY) ", %ecx; jne 3f\n"
    "    lea -64-\\mark(%rsp), %rax; jmp 1b\n"                /* leaves the mark alone */
    ".endm\n"
    ".p2align 8\n"
    "probe_entries:\n"
    "    shortcut 0, " NUMBER(TICKET_ISSUED) "\n"
    "    shortcut 16, " NUMBER(TICKET_ISSUED | TICKET_WRITES) "\n"
    "    .p2align 8\n"
    "    enter_probe\n"
    "3:  pushf\n"                                         /* which only moves the red zone down */
    "probe_pops_flags:\n"
    "    pop %rax; save rax, -72\n"
    "    each_other_register save; save rsi, -80\n"
    "    save rbx, -104; save rbp, -88; save r12, -32; save r13, -24; save r14, -16; save r15, -8\n"
    "    mov own_shortcut@gottpoff(%rip), %rdx; mov %rsp, %fs:16(%rdx)\n"
    "    test $0x400, %eax; jz 4f; cld\n"
    "4:  mov %rsi, %rdx; mov %rdi, %rsi; mov 8(%rsp), %edi; load rcx, -112; load r8, -120\n"
    "    mov %rsp, %rbx; lea -128(%rsp), %rsp; and $-16, %rsp\n"
    "    push %rsi; push %rsi\n"
    "    call probe_visit\n"
    "    mov (%rsp), %rdi; mov %rbx, %rsp; load rbx, -104\n"
    "    each_other_register load; load rsi, -80\n"
    "    testl $0x400, -72(%rsp); jz 5f; std\n"
    "5:  mov own_shortcut@gottpoff(%rip), %rdx; movq $0, %fs:16(%rdx)\n"
    "    test %al, %al; jz probe_has_trapped\n"
    "    int3\n"
    "probe_has_trapped:\n"
    "    leave_probe\n"
    "probe_end:\n");
/* clang-format on */

extern const uint8_t probe_entries[], probe_pops_flags[], probe_has_trapped[], probe_end[];

/* Each entry starts with enter_probe. These are the ends of its two lines. */
enum { ENTRY_READS, ENTRY_WRITES, ENTRY_WITHOUT_SHORTCUT, ENTRIES };
enum { ENTRY_BYTES = 256, AT_SAVED = 15, AT_FLAGS_SAVED = 24 };

static uint8_t *put(uint8_t *at, const void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        at[i] = ((const uint8_t *)bytes)[i];
    return at + count;
}

#define PUT(at, ...) put(at, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static uint8_t *put_word(uint8_t *at, uint32_t word)
{
    __builtin_memcpy(at, &word, sizeof word);
    return at + sizeof word;
}

/* Makes the 32-bit field of an instruction that ends at `end` lead to `target`. */
static bool aim(uint8_t *field, const uint8_t *end, uintptr_t target)
{
    intptr_t distance = (intptr_t)(target - (uintptr_t)end);
    put_word(field, (uint32_t)distance);
    return distance == (int32_t)distance;
}

void stubs_write_head(uint8_t *head)
{
    for (size_t i = 0; i < ENTRIES; i++) {
        const void *entry = probe_entries + i * ENTRY_BYTES;
        head = put(head, (const void *)&entry, sizeof entry);
    }
}

/* Always 8 bytes. A named call keeps its first argument. */
static uint8_t *put_operand(uint8_t *at, const struct stub *stub)
{
    const struct instruction *code = stub->instruction;
    if (code->base == REGISTER_NEXT_PC) {
        at = PUT(at, 0x3e, 0x48, 0x8d, 0x3d);
        aim(at, at + 4, stub->pc + code->length + code->displacement); /* the copy checks it */
        return at + 4;
    }
    bool has_index = code->index != REGISTER_NONE;
    uint8_t base = code->flags & INSTRUCTION_NAMED ? RDI : code->base;
    uint8_t index = has_index ? code->index : RSP, mode = base == REGISTER_NONE ? 0 : 0x80;
    uint8_t scale = has_index && code->scale ? (uint8_t)__builtin_ctz(code->scale) : 0;
    base = mode ? base : RBP;
    at = PUT(at, 0x48 | index >> 3 << 1 | base >> 3, 0x8d, mode | RDI << 3 | RSP,
             scale << 6 | index % 8 << 3 | base % 8);
    return put_word(at, (uint32_t)code->displacement);
}

static uint8_t *put_probe_call(uint8_t *at, const struct stub *stub, uint32_t ticket,
                               const uint8_t *head)
{
    if (!ticket)
        return at;
    at = put_operand(PUT(at, 0x48, 0x8d, 0x64, 0x24, 0x80, 0x57), stub);
    at = PUT(put_word(PUT(at, 0x68), ticket), 0xff, 0x15);
    size_t entry = ticket & (TICKET_NO_SHORTCUT | TICKET_AFTER) ? ENTRY_WITHOUT_SHORTCUT
                   : ticket & TICKET_WRITES                     ? ENTRY_WRITES
                                                                : ENTRY_READS;
    aim(at, at + 4, (uintptr_t)head + entry * sizeof(void *));
    return at + 4;
}

static size_t copy_bytes(const struct instruction *code)
{
    enum { WIDE_JUMP_BYTES = 6 };
    return code->form == FORM_SHORT_JUMP ? WIDE_JUMP_BYTES
           : code->form == FORM_CALL     ? PUSH_BYTES + code->length + sizeof(uintptr_t)
                                         : code->length;
}

static bool put_copy(uint8_t *at, const struct stub *stub)
{
    const struct instruction *code = stub->instruction;
    const uint8_t *original = (const uint8_t *)stub->pc;
    uintptr_t next = stub->pc + code->length;
    if (code->form == FORM_SHORT_JUMP) {
        uint8_t opcode = original[code->length - 2];
        at = opcode == 0xeb ? PUT(at, 0x3e, 0xe9) : PUT(at, 0x0f, opcode + 0x10);
        return aim(at, at + 4, next + (int8_t)original[code->length - 1]);
    }
    if (code->form == FORM_CALL) /* push the word that follows the copy */
        at = put_word(PUT(at, 0xff, 0x35), code->length);
    uint8_t *end = put(at, original, code->length), *opcode = at + code->opcode_at;
    if (code->form == FORM_CALL) {
        put(end, &next, sizeof next);
        if (*opcode == 0xe8)
            *opcode = 0xe9;
        else
            opcode[1] = (opcode[1] & ~0x38) | 0x20; /* FF /2, a call, becomes FF /4, a jump */
    }
    int32_t distance = 0;
    if (code->relative_at)
        __builtin_memcpy(&distance, original + code->relative_at, sizeof distance);
    return !code->relative_at || aim(at + code->relative_at, end, next + distance);
}

uint8_t *stubs_write(const struct stub *stub, const uint8_t *head)
{
    uint8_t *at = put_probe_call(stub->start, stub, stub->before, head);
    if (!put_copy(at, stub))
        return NULL;
    return put_probe_call(at + copy_bytes(stub->instruction), stub, stub->after, head);
}

static uint8_t patch_byte(int32_t distance, int index)
{
    return index ? (uint8_t)((uint32_t)distance >> 8 * (index - 1)) : 0xe9;
}

void stubs_patch(volatile uint8_t *code, int32_t distance)
{
    code[0] = TRAP_BYTE;
    for (int i = 1; i <= JUMP_BYTES; i++)
        code[i % JUMP_BYTES] = patch_byte(distance, i % JUMP_BYTES);
}

bool stubs_is_patch(const uint8_t *code, int32_t distance)
{
    for (int i = 0; i < JUMP_BYTES; i++)
        if (code[i] != patch_byte(distance, i))
            return false;
    return true;
}

static uint64_t *saved_registers(uintptr_t frame)
{
    return (uint64_t *)(frame - RED_ZONE);
}

bool stubs_read_trap(const ucontext_t *context, uint32_t *ticket, struct arguments *arguments)
{
    if (machine_pc(context) != (uintptr_t)probe_has_trapped)
        return false;
    uintptr_t frame = machine_stack_pointer(context);
    const uint64_t *saved = saved_registers(frame);
    *ticket = (uint32_t)((const uint64_t *)frame)[1];
    *arguments = (struct arguments){{context->uc_mcontext.gregs[REG_RDI], saved[RSI], saved[RDX]},
                                    saved[RCX]};
    return true;
}

void stubs_set_third_argument(ucontext_t *context, uintptr_t value)
{
    if (machine_pc(context) == (uintptr_t)probe_has_trapped)
        saved_registers(machine_stack_pointer(context))[RDX] = value;
}

void stubs_skip_load(ucontext_t *context, const struct instruction *load, uint64_t value)
{
    context->uc_mcontext.gregs[machine_register_slots[load->destination % MACHINE_REGISTERS]] =
        (greg_t)value;
    machine_set_pc(context, machine_pc(context) + load->length);
}

void stubs_leave_probe(ucontext_t *context)
{
    const uint8_t *pc = (const uint8_t *)machine_pc(context);
    bool is_deep = own_shortcut.frame != 0;
    if (!is_deep && (pc < probe_entries || pc >= probe_end))
        return;
    greg_t *registers = context->uc_mcontext.gregs;
    size_t at = (size_t)(pc - probe_entries);
    for (int entry = 1; entry < ENTRIES && at >= ENTRY_BYTES; entry++)
        at -= ENTRY_BYTES;
    uintptr_t frame = is_deep ? own_shortcut.frame : machine_stack_pointer(context);
    frame += pc == probe_pops_flags ? sizeof(uint64_t) : 0;
    const uint64_t *saved = saved_registers(frame), *pushed = (const uint64_t *)frame;
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        if (is_deep || (at >= AT_SAVED && i <= RDX))
            registers[machine_register_slots[i]] = (greg_t)saved[i];
    if (is_deep || at >= AT_FLAGS_SAVED)
        registers[REG_EFL] = (registers[REG_EFL] & ~(STATUS_FLAGS | OVERFLOW_FLAG)) |
                             (greg_t)(saved[RSP] >> 8 & STATUS_FLAGS) |
                             (saved[RSP] & 1 ? OVERFLOW_FLAG : 0);
    if (is_deep)
        registers[REG_EFL] |= (greg_t)(saved[RDI] & DIRECTION_FLAG);
    registers[REG_RIP] = (greg_t)(pushed[0] - PROBE_CALL_BYTES);
    registers[REG_RDI] = (greg_t)pushed[2];
    registers[REG_RSP] = (greg_t)(pushed + 3) + RED_ZONE;
}

static void undo_probe_call(greg_t *registers, size_t at)
{
    const greg_t *pushed = (const greg_t *)registers[REG_RSP];
    if (at >= AT_TICKET)
        registers[REG_RDI] = pushed[at == AT_CALL];
    registers[REG_RSP] += (at >= AT_SAVE) * RED_ZONE + (at >= AT_OPERAND) * 8 + (at == AT_CALL) * 8;
}

void stubs_leave(ucontext_t *context, const struct stub *stub)
{
    greg_t *registers = context->uc_mcontext.gregs;
    const struct instruction *code = stub->instruction;
    size_t at = machine_pc(context) - (uintptr_t)stub->start;
    size_t copy = stub->before ? PROBE_CALL_BYTES : 0, end = copy + copy_bytes(code);
    if (at < copy)
        undo_probe_call(registers, at);
    else if (at > copy && at < end) /* a call has pushed its return address */
        registers[REG_RSP] += 8;
    else if (stub->after && at >= end && at - end < PROBE_CALL_BYTES)
        undo_probe_call(registers, at - end);
    machine_set_pc(context, at < end ? stub->pc : stub->pc + code->length);
}

_Static_assert(REG_EFL == MACHINE_CONTEXT_WORDS - 1, "the others come before it");

void stubs_save(const ucontext_t *context, uint64_t words[MACHINE_CONTEXT_WORDS])
{
    for (int i = 0; i < MACHINE_CONTEXT_WORDS; i++)
        words[i] = context->uc_mcontext.gregs[i];
}

void stubs_restore(ucontext_t *context, const uint64_t words[MACHINE_CONTEXT_WORDS])
{
    for (int i = 0; i < MACHINE_CONTEXT_WORDS; i++)
        context->uc_mcontext.gregs[i] = (greg_t)words[i];
}

#endif
