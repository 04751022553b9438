/*
 * Keeping trials out of each other's way. A name that two trials use is fixed, and then they run
 * one at a time. What a failed trial created and had no chance to remove is moved to the output
 * folder.
 */
#include "harness/trial/judging.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/failure/transcript.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define LEFTOVERS_FOLDER "leftovers"

enum { MOST_NAMES = 1 << 16 };
/* File systems round their times down, and a server's clock may be behind. */
static const double TIMESTAMP_SLACK = 2;

/* So that each of its processes had the chance to clear up. */
static bool ran_its_course(const struct outcome *outcome)
{
    return outcome->skipped || (outcome_passed(outcome) && !outcome->only_descendant);
}

static bool has_name(struct name_hash **set, uint64_t hash)
{
    return *set && hmgeti(*set, hash) >= 0;
}

static void learn_fixed(struct runner *runner, const struct log *log)
{
    struct names *names = &runner->names;
    struct name_hash *used = NULL;
    EACH (event, log->events) {
        if (event->kind != EVENT_NAME)
            continue;
        if (has_name(&names->latest, event->name.hash) && hmlen(names->fixed) < MOST_NAMES)
            hmputs(names->fixed, (struct name_hash){event->name.hash});
        hmputs(used, (struct name_hash){event->name.hash});
    }
    names->undecided = used && runner->finished == 1;
    if (used) {
        hmfree(names->latest);
        names->latest = used;
    }
}

/* A trial can scribble on its log, so the file's own time must agree that it is new. */
static bool exists_since_start(const char *path, const struct outcome *outcome)
{
    struct stat status;
    return path && *path == '/' && lstat(path, &status) == 0 &&
           (double)(time(NULL) - status.st_ctime) < outcome->reply.seconds + TIMESTAMP_SLACK;
}

/* What the trial created and is still there, but for what passing trials leave too. */
static char **leftovers_of(struct names *names, const struct outcome *outcome)
{
    char **paths = NULL;
    EACH (event, outcome->log.events) {
        AUTO_FREE char *path = event->kind == EVENT_NAME ? log_text(&outcome->log, event) : NULL;
        if (has_name(&names->lasting, event->name.hash) || !exists_since_start(path, outcome))
            continue;
        if (!ran_its_course(outcome))
            arrput(paths, string_copy(path));
        else if (hmlen(names->lasting) < MOST_NAMES)
            hmputs(names->lasting, (struct name_hash){event->name.hash});
    }
    return paths;
}

static bool move(struct runner *runner, char *from, char *to, struct error *error)
{
    struct stat status;
    if (rename(from, to) == 0)
        return true;
    if (errno != EXDEV)
        return fail(error, "%s", strerror(errno));
    return supervisor_run_attended(runner->supervisor, (char *[]){"mv", "--", from, to, NULL},
                                   error) &&
           (lstat(from, &status) != 0 || fail(error, "mv failed"));
}

/* Each gets a folder of its own, so that it keeps its name and replaces nothing. */
static void move_away(struct runner *runner, char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0) /* it went with its folder */
        return;
    struct error error;
    AUTO_FREE char *parent = path_join(runner->out, LEFTOVERS_FOLDER);
    AUTO_FREE char *folder = string_format("%s/trial-%ld-XXXXXX", parent, runner->finished);
    AUTO_FREE char *name = string_copy(path);
    for (size_t length = strlen(name); length > 1 && name[length - 1] == '/';)
        name[--length] = '\0';
    bool made = folder_create(parent, &error) &&
                (mkdtemp(folder) || fail(&error, "%s: %s", parent, strerror(errno)));
    AUTO_FREE char *target = path_join(folder, basename(name));
    if (made && move(runner, path, target, &error))
        runner_note(runner, "what failed or cancelled trials left behind was moved to "
                            "the output folder, under " LEFTOVERS_FOLDER "/");
    else
        runner_note(runner, "a failed trial left something that cannot be moved: %s", error.text);
}

static void move_suspects(struct runner *runner)
{
    EACH (path, runner->names.suspects)
        move_away(runner, *path);
}

static void forget_suspects(struct names *names)
{
    strings_free(names->suspects);
    names->suspects = NULL;
}

void runner_clear_up(struct runner *runner)
{
    move_suspects(runner);
    forget_suspects(&runner->names);
}

/*
 * Before any trial has passed, a leftover cannot be told from a cache or a build. It stays for one
 * more trial, and was in the way only if that one fails in another manner.
 */
static void judge_suspects(struct runner *runner, struct outcome *outcome, uint64_t ending)
{
    struct names *names = &runner->names;
    if (outcome->spoiled) {
        move_suspects(runner);
    } else if (names->suspects && !ran_its_course(outcome) && ending != names->suspects_ending) {
        move_suspects(runner);
        names->leftovers_matter = outcome->spoiled = true;
        outcome->kind = FAILURE_NONE;
        outcome->filtered = outcome->skipped = false;
    }
    forget_suspects(names);
}

void names_learn(struct runner *runner, struct outcome *outcome)
{
    struct names *names = &runner->names;
    learn_fixed(runner, &outcome->log);
    if (outcome->trouble)
        return;
    struct telling_line line = telling_line_find(ran_its_course(outcome) ? NULL : outcome->output);
    uint64_t ending =
        hash_mix(hash_mix(outcome->reply.ending, (uint64_t)outcome->reply.code), line.words);
    free(line.text);
    judge_suspects(runner, outcome, ending);
    names->leftovers_matter |= ran_its_course(outcome);
    names->suspects = leftovers_of(names, outcome);
    names->suspects_ending = ending;
    if (names->leftovers_matter)
        runner_clear_up(runner);
}

void names_release(struct names *names)
{
    hmfree(names->latest);
    hmfree(names->fixed);
    hmfree(names->lasting);
    forget_suspects(names);
}
