/*
 * bug: one object among many: of 60,000 files one is linked into both trees, and both count it
 * functions: count_once
 * object: counted
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { ENTRIES = 30000, INODES = 2 * ENTRIES };

struct inode {
    long blocks;
    atomic_bool counted;
};

struct tree {
    struct inode *entries[ENTRIES];
    long blocks;
};

static struct inode inodes[INODES];
static struct tree home, backup;

/* A file with several names takes up space only once. */
static long count_once(struct inode *inode)
{
#ifdef FIXED
    if (atomic_exchange(&inode->counted, true))
        return 0;
#else
    if (inode->counted) /* cause: A */
        return 0;
    inode->counted = true; /* cause: B */
#endif
    return inode->blocks;
}

static void *measure_tree(void *argument)
{
    struct tree *tree = argument;
    for (int i = 0; i < ENTRIES; i++)
        tree->blocks += count_once(tree->entries[i]);
    return NULL;
}

int main(void)
{
    long used = 0;
    for (int i = 0; i < INODES; i++) {
        inodes[i].blocks = 1 + i % 97;
        used += inodes[i].blocks;
    }
    for (int i = 0; i < ENTRIES; i++) {
        home.entries[i] = &inodes[i];
        backup.entries[i] = &inodes[ENTRIES + i];
    }
    /* One file of the backup is replaced by a hard link to its original. */
    used -= backup.entries[24611]->blocks;
    backup.entries[24611] = home.entries[6173];

    pthread_t first = start_thread(measure_tree, &home);
    pthread_t second = start_thread(measure_tree, &backup);
    join_thread(first);
    join_thread(second);
    CHECK(home.blocks + backup.blocks == used);
}
