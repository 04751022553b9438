/* Telling a server from a test that is merely long. */
#include "harness/supervise/guardian/services.h"

#include "harness/common/memory.h"

#include <dirent.h>

static bool holds_any(struct task task, const ino_t *inodes)
{
    AUTO_FREE char *path = string_format("/proc/%d/fd", task.pid);
    DIR *descriptors = opendir(path);
    bool found = false;
    for (const struct dirent *entry; descriptors && !found && (entry = readdir(descriptors));) {
        ino_t held = sockets_inode(task, (int)strtol(entry->d_name, NULL, 10));
        EACH (inode, inodes)
            found |= held && held == *inode;
    }
    if (descriptors)
        closedir(descriptors);
    return found;
}

bool trial_is_listening(pid_t server)
{
    ino_t *listeners = sockets_list_listeners();
    struct task *tasks = tree_list(server);
    bool found = false;
    EACH (task, tasks)
        found = found || (task->tid == task->pid && holds_any(*task, listeners));
    arrfree(tasks);
    arrfree(listeners);
    return found;
}
