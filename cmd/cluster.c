/* --slurm: runs this very command as a job array of shards, waits, and merges what they leave. */
#include "cmd/invocation.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/supervise/slurm.h"
#include "harness/supervise/supervisor.h"
#include "reports/disposable.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define FOLDER_STEM "slurm"

enum {
    LONGEST_POLL_SECONDS = 30, /* well within the time for which Slurm remembers a task's end */
    OUTAGE_SECONDS = 1800,     /* how long the controller may fail to answer */
    GRACE_SECONDS = 10,        /* for interrupted tasks to write their results */
};

/*
 * Options and SBATCH_* variables override the directives. At the time limit Slurm signals the
 * trials too, and may kill soon after, so the script alone is told to stop before that.
 */
#define JOB_SCRIPT                                                                                 \
    "#!/bin/bash\n"                                                                                \
    "#SBATCH --job-name=jostle --nodes=1 --ntasks=1 --cpus-per-task=2 --signal=B:TERM@10\n"        \
    "cd %s || exit 125\n"                                                                          \
    "exec %s --shard=\"$SLURM_ARRAY_TASK_ID/%ld\" --out=%s/\"$SLURM_ARRAY_TASK_ID\" %s\n"

struct cluster_run {
    const struct options *options;
    char *out, *folder; /* the folder, inside `out`, holds the script and a result for each task */
    char *input;
    uint64_t seed;
    struct supervisor *supervisor;
    struct slurm_array array;
    struct progress_line line;
};

/* The part of a task's command that follows its own options. */
static char *shared_arguments(const struct cluster_run *run)
{
    const struct options *options = run->options;
    char **words = strings_copy(options->for_tasks);
    arrput(words, string_format("--seed=%" PRIu64, run->seed));
    if (run->input)
        arrput(words, string_format("--stdin=%s", run->input));
    arrput(words, string_copy("--"));
    EACH (word, options->operands ?: options->command)
        arrput(words, string_copy(*word));
    char *line = text_quote_command(words);
    strings_free(words);
    return line;
}

static bool submit(struct cluster_run *run, struct error *error)
{
    const struct options *options = run->options;
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!here || !program)
        return fail(error, "cannot find this folder or this program: %s", strerror(errno));
    AUTO_FREE char *folder = path_join(here, run->folder);
    AUTO_FREE char *path = path_join(folder, "job.sh");
    AUTO_FREE char *quoted_here = text_quote_word(here);
    AUTO_FREE char *quoted_folder = text_quote_word(folder);
    AUTO_FREE char *start = text_quote_word(program);
    AUTO_FREE char *rest = shared_arguments(run);
    string_append(&start, " %s", options->subcommand);
    AUTO_FREE char *script =
        string_format(JOB_SCRIPT, quoted_here, start, options->slurm, quoted_folder, rest);
    if (!file_replace(path, script, strlen(script), error) ||
        !slurm_submit(&run->array, path, folder, (int)options->slurm, options->sbatch, error))
        return false;
    AUTO_FREE char *shown = text_clean_line(run->folder);
    fprintf(stderr, "Submitted Slurm job %s with seed %" PRIu64 "; its tasks write to %s\n",
            run->array.id, run->seed, shown);
    return true;
}

static void show_progress(void *context)
{
    struct cluster_run *run = context;
    const struct slurm_array *array = &run->array;
    AUTO_FREE char *state = string_format(": %ld waiting, %d running, %d ended",
                                          run->options->slurm - array->running - array->ended,
                                          array->running, array->ended);
    AUTO_FREE char *name = string_format("job %s", array->id);
    progress_line_show(&run->line, name, state);
}

/*
 * Waits until every task has ended or `seconds` have passed, and says whether they have. A new
 * signal ends the wait too. The longer it lasts, the more seldom the controller is asked.
 */
static bool wait_for_tasks(struct cluster_run *run, double seconds, struct error *error)
{
    int signal = supervisor_interruption(run->supervisor);
    double began = clock_seconds(), answered = began, next = began;
    for (double now = began; now < began + seconds && now < answered + OUTAGE_SECONDS &&
                             signal == supervisor_interruption(run->supervisor);
         now = clock_seconds()) {
        if (now >= next) {
            if (slurm_refresh(&run->array, error))
                answered = now;
            if (run->array.ended == arrlen(run->array.tasks))
                return true;
            next = clock_seconds() + fmin(0.2 + (now - began) / 10, LONGEST_POLL_SECONDS);
        }
        supervisor_wait(run->supervisor, next);
    }
    return false;
}

/* Returns a problem for the result, or NULL if the job is known to be over. */
static char *see_job_through(struct cluster_run *run)
{
    struct error error = {0};
    if (wait_for_tasks(run, INFINITY, &error))
        return NULL;
    if (!supervisor_interruption(run->supervisor))
        return string_format("lost: Slurm job %s may still be running: %s", run->array.id,
                             error.text);
    slurm_interrupt(&run->array);
    if (wait_for_tasks(run, GRACE_SECONDS, &error) || slurm_cancel(&run->array, &error))
        return NULL;
    return string_format("not cancelled: Slurm job %s: %s", run->array.id, error.text);
}

static char *describe_dead_task(const struct cluster_run *run, int number)
{
    const struct slurm_task *task = &run->array.tasks[number - 1];
    AUTO_FREE char *log = string_format("%s/%d.log", run->folder, number);
    char *text =
        string_format("dead: Slurm task %s_%d left no result (%s%s%s)", run->array.id, number,
                      task->state ?: "state unknown", task->node ? " on " : "", task->node ?: "");
    if (access(log, F_OK) == 0)
        string_append(&text, "; see %s", log);
    else if (task->node)
        string_append(&text, ", nor a log; does that node share the output folder?");
    return text;
}

/* Adds to `result`, which holds only what we know ourselves, all that the tasks have left. */
static void gather(const struct cluster_run *run, bool interrupted, struct result *result)
{
    char **folders = NULL;
    for (int number = 1; number <= run->options->slurm; number++) {
        AUTO_FREE char *path = string_format("%s/%d/result.json", run->folder, number);
        if (access(path, F_OK) == 0)
            arrput(folders, string_format("%s/%d", run->folder, number));
        else if (!interrupted || run->array.tasks[number - 1].node)
            arrput(result->problems, describe_dead_task(run, number));
    }
    struct result merged;
    struct error error;
    if (folders && reports_merge(folders, (int)arrlen(folders), run->out, &merged, &error)) {
        EACH (problem, result->problems)
            arrput(merged.problems, string_copy(*problem));
        result_release(result);
        *result = merged;
    } else if (folders) {
        arrput(result->problems, string_format("unreadable: %s", error.text));
    }
    strings_free(folders);
}

/* Only those of jobs that were over and merged have a mark. */
static void remove_earlier_folders(const struct cluster_run *run)
{
    DIR *listing = opendir(run->out);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        AUTO_FREE char *path = path_join(run->out, entry->d_name);
        if (fnmatch(FOLDER_STEM "?(-+([0-9]))", entry->d_name, FNM_EXTMATCH) == 0 &&
            !string_equal(path, run->folder))
            disposable_remove(path);
    }
    closedir(listing);
}

static int conclude(struct cluster_run *run, struct result *result, const struct result *baseline,
                    struct error *error)
{
    char *problem = see_job_through(run);
    bool is_over = !problem;
    progress_line_clear(&run->line);
    if (problem)
        arrput(result->problems, problem);
    int interruption = supervisor_interruption(run->supervisor);
    gather(run, interruption, result);
    int status = result_store(run->options, result, baseline, run->out, interruption, error);
    if (is_over)
        disposable_mark(run->folder);
    if (!interruption && !result->problems)
        remove_earlier_folders(run);
    result_print(run->options, result, run->out);
    return status;
}

static bool prepare(struct cluster_run *run, struct error *error)
{
    const struct options *options = run->options;
    if (!(run->out = output_folder_create(options, error)))
        return false;
    if (!input_prepare(options, run->out, &run->input, error))
        return false;
    /* A new one each time, or an earlier run's result could stand in for a task that died. */
    AUTO_FREE char *stem = path_join(run->out, FOLDER_STEM);
    run->folder = folder_create_numbered(stem, error);
    run->supervisor = run->folder ? supervisor_open(show_progress, run, error) : NULL;
    return run->supervisor;
}

int cluster_search(const struct options *options, struct error *error)
{
    struct cluster_run run = {.options = options, .seed = seed_choose(options)};
    struct result baseline = {0}, result = result_begin(options->mode, NULL, run.seed);
    int status = EXIT_UNTESTED;
    if ((!options->baseline || reports_read(options->baseline, &baseline, error)) &&
        prepare(&run, error) &&
        reports_adopt_baseline(&baseline, options->baseline, run.out, error) &&
        submit(&run, error)) {
        status = conclude(&run, &result, &baseline, error);
    } else {
        if (run.folder)
            folder_remove(run.folder);
        output_folder_abandon(options, run.out);
    }
    if (run.supervisor)
        supervisor_close(run.supervisor);
    slurm_release(&run.array);
    result_release(&result);
    result_release(&baseline);
    free(run.out);
    free(run.folder);
    free(run.input);
    return status;
}
