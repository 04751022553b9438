#include "harness/recipe/portable.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <ctype.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const folder_marks[] = {"{jostle}", "{root}"};

static char *parts_folder(void)
{
    char *folder = path_of_part("");
    folder[strlen(folder) - 1] = '\0';
    return folder;
}

static int folder_mark_at(const char *text)
{
    for (int i = 0; i < (int)COUNT_OF(folder_marks); i++)
        if (!strncmp(text, folder_marks[i], strlen(folder_marks[i])))
            return i;
    return -1;
}

/* The byte that an {xHH} at the start of `text` stands for, or 0. */
static int byte_mark_at(const char *text)
{
    bool marked = !strncmp(text, "{x", 2) && isxdigit((unsigned char)text[2]) &&
                  isxdigit((unsigned char)text[3]) && text[4] == '}';
    return marked ? (int)strtol(text + 2, NULL, 16) : 0;
}

/* Whether `at`, within `text`, starts a path that is or lies in `folder`. */
static bool starts_path_in(const char *text, const char *at, const char *folder)
{
    size_t length = folder ? strlen(folder) : 0;
    return length > 1 && (at == text || strchr("=:,; \"'", at[-1])) &&
           !strncmp(at, folder, length) && strchr("/:", at[length]);
}

char *portable_pack(const char *text, const char *root)
{
    AUTO_FREE char *parts = root ? parts_folder() : NULL;
    AUTO_FREE char *clean = text_clean(text);
    const char *folders[] = {parts, root};
    bool is_clean = !strcmp(clean, text);
    char *packed = NULL;
    size_t length;
    FILE *out = open_memstream(&packed, &length);
    for (const char *at = text; *at;) {
        size_t i = 0;
        while (i < COUNT_OF(folders) && !starts_path_in(text, at, folders[i]))
            i++;
        unsigned char byte = *at;
        if (i < COUNT_OF(folders))
            fputs(folder_marks[i], out);
        else if (folder_mark_at(at) >= 0 || byte_mark_at(at) || (!is_clean && byte >= 0x80))
            fprintf(out, "{x%02x}", byte);
        else
            fputc(byte, out);
        at += i < COUNT_OF(folders) ? strlen(folders[i]) : 1;
    }
    fclose(out);
    return packed;
}

char *portable_unpack(const char *text, const char *root)
{
    AUTO_FREE char *parts = root ? parts_folder() : NULL;
    const char *folders[] = {parts, root};
    char *unpacked = NULL;
    size_t length;
    FILE *out = open_memstream(&unpacked, &length);
    while (*text) {
        int folder = root ? folder_mark_at(text) : -1, byte = byte_mark_at(text);
        if (folder >= 0)
            fputs(folders[folder], out);
        else
            fputc(byte ? byte : *text, out);
        text += folder >= 0 ? strlen(folder_marks[folder]) : byte ? strlen("{xHH}") : 1;
    }
    fclose(out);
    return unpacked;
}

static bool exists(const char *folder, const char *path)
{
    AUTO_FREE char *whole = path_join(folder, path);
    return access(whole, F_OK) == 0;
}

/* `folder` is absolute, or NULL. */
static char *checkout_of(const char *folder)
{
    char *checkout = string_copy(folder);
    for (char *slash; checkout && (slash = strrchr(checkout, '/')); *slash = '\0')
        if (exists(checkout, ".git"))
            return checkout;
    free(checkout);
    return NULL;
}

static char *folder_of(const char *path)
{
    AUTO_FREE char *copy = string_copy(path);
    return realpath(dirname(copy), NULL);
}

char *portable_root(const char *folder)
{
    char *checkout = checkout_of(folder);
    return checkout ? checkout : string_copy(folder);
}

bool portable_root_is_implied(const char *root, const char *path)
{
    AUTO_FREE char *folder = folder_of(path);
    AUTO_FREE char *checkout = checkout_of(folder);
    return string_equal(checkout, root);
}

/* How many words of the command name files under this root; -1 if its directory is not there. */
static int count_files(const struct workload *packed, const char *root)
{
    AUTO_FREE char *directory = portable_unpack(packed->directory ? packed->directory : ".", root);
    if (!exists(root, directory))
        return -1;
    int count = 0;
    EACH (word, packed->command) {
        AUTO_FREE char *path = portable_unpack(*word, root);
        bool elsewhere = **word == '/' || folder_mark_at(*word) == 0;
        count += !elsewhere && strspn(path, "./") < strlen(path) && exists(directory, path);
    }
    return count;
}

char *portable_find_root(const struct workload *packed, const char *path, const char *recorded)
{
    AUTO_FREE char *folder = folder_of(path);
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_FREE char *its_checkout = checkout_of(folder);
    AUTO_FREE char *our_root = portable_root(here);
    bool under_here = folder && starts_path_in(folder, folder, here);
    const char *roots[] = {its_checkout, under_here ? here : NULL, recorded, our_root};
    const char *best = recorded ? recorded : its_checkout ? its_checkout : ".";
    int best_score = -1;
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        int files = roots[i] ? count_files(packed, roots[i]) : -1;
        /* A command such as `make check` fits anywhere, so then it runs where it ran before. */
        int score = files < 0 ? -1 : files ? files + 1 : roots[i] == recorded;
        if (score > best_score) {
            best = roots[i];
            best_score = score;
        }
    }
    return string_copy(best);
}
