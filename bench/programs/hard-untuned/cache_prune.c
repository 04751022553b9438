/*
 * bug: separate programs, a folder: one prunes the empty folder that the other has just made
 * functions: store_object prune_folders
 * object: 3f
 * lines: A B C
 * flags: -O2
 */
#include "../processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* Objects are spread over folders by the start of their digest. */
static bool store_object(const char *digest)
{
    char folder[8], path[64];
    snprintf(folder, sizeof folder, "%.2s", digest);
    snprintf(path, sizeof path, "%s/%s", folder, digest + 2);
    for (;;) {
        if (mkdir(folder, 0700) != 0 && errno != EEXIST) /* cause: A */
            return false;
        int file = open(path, O_WRONLY | O_CREAT, 0600); /* cause: B */
#ifdef FIXED
        if (file < 0 && errno == ENOENT)
            continue;
#endif
        return file >= 0 && close(file) == 0;
    }
}

/* rmdir refuses a folder that holds anything. */
static void prune_folders(void)
{
    DIR *cache = opendir(".");
    CHECK(cache);
    for (struct dirent *entry; (entry = readdir(cache));)
        if (entry->d_name[0] != '.')
            rmdir(entry->d_name); /* cause: C */
    closedir(cache);
}

static int run_command(const char *command)
{
    if (strcmp(command, "store") == 0) {
        CHECK(store_object("3fa94c07"));
    } else {
        other_work(10000);
        prune_folders();
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return run_command(argv[1]);

    enter_scratch();
    CHECK(mkdir("b2", 0700) == 0);
    pid_t store = start_program("store"), prune = start_program("prune");
    int succeeded = program_succeeds(store) + program_succeeds(prune);
    bool stored = access("3f/a94c07", F_OK) == 0, pruned = access("b2", F_OK) != 0;
    leave_scratch();
    CHECK(succeeded == 2 && stored && pruned);
}
