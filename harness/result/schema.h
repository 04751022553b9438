/* The structs of result.h as tables, so that freeing, copying and storing name each field once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum field_type {
    FIELD_TEXT,
    FIELD_FLAG,
    FIELD_INT,
    FIELD_LONG,
    FIELD_REAL,
    FIELD_OFFSET,  /* uint64_t, stored as a hexadecimal string */
    FIELD_ENUM,    /* stored as one of `names` */
    FIELD_RECORD,  /* a struct in place; without a name, its fields join those of its holder */
    FIELD_POINTER, /* to a struct, or NULL */
    FIELD_LIST,    /* an stb_ds array of `record` */
};

struct field {
    const char *name;
    size_t offset;
    enum field_type type;
    const struct record *record;
    const char *const *names;
    bool nullable;     /* an int of 0, or a negative real, is stored as null */
    bool zero_is_null; /* the same for a real of 0 */
    bool required;     /* a stored result without it is refused */
};

struct record {
    size_t size;
    const struct field *fields;
    size_t count;
};

extern const struct record frame_record, pause_record, finding_record, cell_record, result_record;
extern const struct record night_record, past_record;

/* An element of a list of strings: one text field without a name. */
extern const struct record text_record;

/* Frees what `object` holds, and zeroes it. */
void record_release(const struct record *record, void *object);

/* Frees the stb_ds array at `list` with its elements, and leaves it empty. */
void record_release_list(const struct record *record, void *list);

/* Fills `copy` with a deep copy of `object`. */
void record_copy(const struct record *record, void *copy, const void *object);

/* The same, with each string passed through `convert`, which allocates. */
void record_convert(const struct record *record, void *copy, const void *object,
                    char *(*convert)(const char *text));

/* Appends a zeroed element to the stb_ds array at `list`, and returns it. */
void *record_append(const struct record *record, void *list);
