/* The processes below the guardian, as /proc shows them. Orphans return to it, so none hides. */
#include "harness/supervise/guardian/guardian.h"

#include "harness/common/memory.h"
#include "harness/common/random.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char text[1 << 16];

static const char *read_whole(int file)
{
    size_t length = 0;
    for (ssize_t got; (got = pread(file, text + length, sizeof text - 1 - length, length)) > 0;)
        length += (size_t)got;
    text[length] = '\0';
    return text;
}

const char *task_read(struct task task, const char *name)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", task.pid, task.tid, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return "";
    read_whole(file);
    close(file);
    return text;
}

char task_state(struct task task)
{
    const char *name_end = strrchr(task_read(task, "stat"), ')');
    return name_end && name_end[1] ? name_end[2] : '?';
}

/* Negative where the kernel keeps no lists of children, as gVisor does not. */
static int own_list(void)
{
    static int file;
    if (!file)
        file = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
    return file;
}

/* Makes the same list by asking every process for its parent. */
static const char *search_children(pid_t parent)
{
    static char *list;
    free(list);
    list = string_copy("");
    DIR *all = opendir("/proc");
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        const char *rest = pid ? strrchr(task_read((struct task){pid, pid}, "stat"), ')') : NULL;
        if (rest && strlen(rest) > strlen(") S ") && strtol(rest + 3, NULL, 10) == parent)
            string_append(&list, "%d ", pid);
    }
    if (all)
        closedir(all);
    return list;
}

static const char *own_children(void)
{
    return own_list() < 0 ? search_children(getpid()) : read_whole(own_list());
}

static const char *children_of(struct task task)
{
    if (own_list() >= 0)
        return task_read(task, "children");
    return task.tid == task.pid ? search_children(task.pid) : "";
}

static void add_pids(pid_t **pids, const char *list)
{
    char *end;
    for (long pid; (pid = strtol(list, &end, 10)) > 0; list = end)
        arrput(*pids, (pid_t)pid);
}

bool tree_has_children_besides(pid_t server)
{
    char *rest;
    long first = strtol(own_children(), &rest, 10);
    return first && (first != server || strtol(rest, NULL, 10));
}

struct task *tree_list(pid_t server)
{
    struct task *tasks = NULL;
    pid_t *pids = NULL;
    add_pids(&pids, own_children());
    for (long i = 0; i < arrlen(pids); i++) {
        pid_t pid = pids[i];
        if (pid == server) {
            add_pids(&pids, children_of((struct task){pid, pid}));
            continue;
        }
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/task", pid);
        DIR *threads = opendir(path);
        if (!threads)
            continue;
        for (const struct dirent *entry; (entry = readdir(threads));) {
            struct task task = {pid, (pid_t)strtol(entry->d_name, NULL, 10)};
            if (task.tid) {
                arrput(tasks, task);
                add_pids(&pids, children_of(task));
            }
        }
        closedir(threads);
    }
    arrfree(pids);
    return tasks;
}

uint64_t task_turns(struct task task)
{
    const char *switches = strstr(task_read(task, "status"), "voluntary_ctxt_switches");
    return switches ? hash_bytes(switches, strlen(switches)) | 1 : 0;
}
