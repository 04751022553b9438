/* For tests that compile small programs in the current folder and look inside them. */
#pragma once

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/program/decoder.h"
#include "harness/program/elf_file.h"
#include "harness/program/program.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static inline void save(const char *path, const char *text)
{
    struct error error;
    assert_true(file_replace(path, text, strlen(text), &error));
}

/* Skips the test if the command's program is not installed. */
static inline void shell(const char *command)
{
    int status = system(command);
    if (WEXITSTATUS(status) == 127)
        skip();
    assert_int_equal(status, 0);
}

static inline int add_module(struct program *program, const char *path)
{
    struct elf_file *file = elf_file_open(path);
    assert_non_null(file);
    int module = program_module(program, elf_file_key(file), path, true);
    elf_file_close(file);
    return module;
}

/* `compiler` has the flags too. */
static inline struct program build(const char *compiler, const char *source, const char *output)
{
    char command[512];
    struct program program = {0};
    save("subject.c", source);
    snprintf(command, sizeof command, "%s -w subject.c -o %s", compiler, output);
    shell(command);
    add_module(&program, output);
    return program;
}

/* Every site of the first module, or those in the functions called `name`. */
static inline struct instruction *decode(struct program *program, const char *name)
{
    struct image *image = program_image(program, 0);
    struct instruction *found = NULL;
    EACH (function, image_functions(image)) {
        AUTO_FREE char *its_name = symbols_function(program_symbols(program, 0), function->offset);
        const struct instruction *moved =
            !name || string_equal(name, its_name) ? image_moved(image, function->offset) : NULL;
        EACH (instruction, moved)
            if (instruction->flags)
                arrput(found, *instruction);
    }
    return found;
}

static inline uint64_t function_offset(struct program *program, const char *name)
{
    uint64_t *offsets = NULL;
    symbols_find_functions(program_symbols(program, 0), name, &offsets);
    uint64_t offset = offsets ? offsets[0] : 0;
    arrfree(offsets);
    assert_true(offset);
    return offset;
}

/* The static variable that an instruction names, or the function that it calls. Caller frees. */
static inline char *target_of(struct program *program, const struct instruction *instruction)
{
    if (instruction->flags & INSTRUCTION_NAMED)
        return string_copy(image_callee(program_image(program, 0), instruction));
    uint64_t address = instruction->offset + instruction->length + instruction->displacement;
    return instruction->base == REGISTER_NEXT_PC
               ? symbols_variable(program_symbols(program, 0), address, NULL)
               : NULL;
}
