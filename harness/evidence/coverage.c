#include "harness/evidence/coverage.h"

#include "harness/common/memory.h"

static const struct loss {
    enum fact fact;
    bool minor; /* it thins out the search of any busy program, but puts no code out of reach */
    const char *gap;
} losses[] = {
    {FACT_CONFINED, false, "a process was not paused once it had confined itself with seccomp"},
    {FACT_CANNOT_PATCH, false, "some code was paused only at calls: it could not be patched"},
    {FACT_RETIRED, false,
     "a process was paused only at calls once it had done something that probes could "
     "disturb"},
    {FACT_OWN_FAULT, false, "trials in which jostle's own runtime crashed were thrown away"},
    {FACT_WAITS_HIDDEN, false,
     "a deadlock shows only as a timeout: reading what threads wait for is denied, as ptrace is"},
    {FACT_THREADS_FULL, false, "threads after the first 16,383 of a trial were not paused"},
    {FACT_PROBES_FULL, false, "some code was not watched: the table of modules or probes was full"},
    {FACT_LIBC_SPARED, true,
     "getenv and strtok_r were not watched once the C library ran them with signals blocked"},
    {FACT_HOT_TRAP, true,
     "a few hot instructions had no room for a jump, and were watched only at first"},
    {FACT_BUDGET_SPENT, true, "some trials used up their time for pauses before they ended"},
    {FACT_LOG_FULL, true, "some trials did more than their log could hold"},
};

void coverage_release(struct coverage_record *record)
{
    free(record->obstacle);
    strings_free(record->gaps);
}

static void raise_counts(struct coverage_record *record, int threads, int processes)
{
    record->threads = threads > record->threads ? threads : record->threads;
    record->processes = processes > record->processes ? processes : record->processes;
}

void coverage_note(struct coverage_record *record, const struct outcome *outcome)
{
    record->facts |= outcome->log.facts;
    if (!outcome->spoiled && !outcome->trouble)
        raise_counts(record, outcome->log.thread_count ?: 1, outcome->log.process_count ?: 1);
}

void coverage_count(struct coverage_record *record, const struct outcome *outcome)
{
    record->skipped += outcome->skipped;
    record->ignored += outcome->filtered && outcome->reply.matches_ignore;
    record->unmatched += outcome->filtered && !outcome->reply.matches_ignore;
    if (outcome->filtered || outcome->skipped)
        return;
    record->tested++;
    record->stopped += (outcome->log.facts & FACT_THREAD_STOPPED) != 0;
    record->perturbed += log_any_fired(&outcome->log);
}

void coverage_add_gap(struct coverage_record *record, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    AUTO_FREE char *gap = string_format_list(format, values);
    va_end(values);
    strings_add_once(&record->gaps, gap);
}

void coverage_add_obstacle(struct coverage_record *record, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    record->obstacle = record->obstacle ?: string_format_list(format, values);
    va_end(values);
}

bool coverage_needs_census(const struct coverage_record *record, const struct cell *cell)
{
    return cell->perturb != PERTURB_NONE && record->tested && facts_lack_runtime(record->facts) &&
           !record->has_census;
}

#define WHY_UNREACHED                                                                              \
    "jostle's runtime does not load into a program that is static, setuid, 32-bit, built for "     \
    "another C library, or in a sandbox that hides /proc"

void coverage_take_census(struct coverage_record *record, const struct census *census)
{
    record->has_census = true;
    raise_counts(record, census->threads, census->processes);
    bool reached_threads = record->facts & FACT_THREADS;
    if (*census->threaded)
        coverage_add_obstacle(record, "the threads of %s were never disturbed: " WHY_UNREACHED,
                              census->threaded);
    else if (*census->forking && !reached_threads)
        coverage_add_obstacle(record, "the children of %s were never disturbed: " WHY_UNREACHED,
                              census->forking);
    else if (!census->complete && !reached_threads)
        coverage_add_obstacle(record, "a program was never disturbed, and without ptrace it is not "
                                      "known whether it has threads: " WHY_UNREACHED);
    else
        coverage_add_gap(
            record, "a program was only repeated, neither disturbed nor pinned: " WHY_UNREACHED);
}

static bool is_concurrent(const struct coverage_record *record)
{
    return record->facts & (FACT_THREADS | FACT_FORKS);
}

static char *why_undisturbed(const struct coverage_record *record, const struct cell *cell)
{
    bool has_threads = record->facts & FACT_THREADS;
    const char *time = cell->time ? "--time" : "--suite-time";
    const char *budget = record->out_of_time ? time : "--trials";
    if (!has_threads && (record->facts & FACT_UNSEEN_THREADS) && !(record->facts & FACT_SANITIZER))
        return string_copy("its threads were never disturbed: they were started out of jostle's "
                           "sight, not through pthread_create");
    if (has_threads && !record->stopped && (record->facts & FACT_CONFINED))
        return string_copy("its threads were never disturbed: it confines itself with seccomp");
    if (is_concurrent(record) && !(has_threads ? record->stopped : record->perturbed))
        return string_format("its %s were never disturbed; allow more with %s",
                             has_threads ? "threads" : "processes", budget);
    if (record->out_of_time && record->conflicts.found && !record->conflicts.tried)
        return string_format("the time ran out before any conflict was tried; allow more with %s",
                             time);
    return NULL;
}

char *coverage_why_untested(const struct coverage_record *record, const struct cell *cell)
{
    if (record->obstacle)
        return string_copy(record->obstacle);
    /* A pattern that matches nothing cannot be told from a mistyped one. */
    if (record->unmatched)
        return string_format("every failure was thrown away (%ld), as none matches the `failure` "
                             "pattern %s",
                             record->unmatched, cell->failure);
    bool disturbs = cell->perturb != PERTURB_NONE && !record->is_replay;
    bool none_left = !record->tested || (disturbs && is_concurrent(record) && !record->perturbed);
    if (record->ignored && none_left)
        return string_format("every trial that could have tested it failed, and was thrown away by "
                             "the `ignore` pattern %s",
                             cell->ignore);
    if (!record->tested)
        return string_copy("no trial ran to its end");
    return disturbs ? why_undisturbed(record, cell) : NULL;
}

char *coverage_why_less(const struct coverage_record *old, const struct coverage_record *new)
{
    /* A pool may start fewer threads in one build than in the other, by timing alone. */
    if ((is_concurrent(old) && !is_concurrent(new)) || (old->stopped && !new->stopped) ||
        new->threads < old->threads - old->threads / 4)
        return string_format("it ran %d thread%s where the old one ran %d", new->threads,
                             new->threads == 1 ? "" : "s", old->threads);
    if (facts_lack_runtime(new->facts) && !facts_lack_runtime(old->facts))
        return string_copy("one of its programs is out of reach");
    for (const struct loss *loss = losses; loss < losses + COUNT_OF(losses); loss++)
        if (!loss->minor && (new->facts & ~old->facts & loss->fact))
            return string_copy(loss->gap);
    if (new->unwatched && !old->unwatched)
        return string_copy("some of its code could be paused only at calls");
    if (new->conflicts.tried < old->conflicts.tried &&new->conflicts.tried < new->conflicts.found)
        return string_format(
            "only %ld of its %ld conflicts were tried, against %ld in the old one; "
            "try a longer --time",
            new->conflicts.tried, new->conflicts.found, old->conflicts.tried);
    return NULL;
}

/* Takes over `gap`. */
static void report_gap(struct cell_result *result, char *gap, bool minor)
{
    arrput(result->coverage->gaps, gap);
    if (!minor)
        arrput(result->notes, string_copy(gap));
}

void coverage_report(const struct coverage_record *record, const struct cell *cell,
                     struct cell_result *result)
{
    bool disturbs = cell->perturb != PERTURB_NONE;
    bool only_repeated = !disturbs || !is_concurrent(record);
    result->coverage = allocate(sizeof *result->coverage);
    *result->coverage = (struct coverage){
        .threads = record->threads,
        .processes = record->processes,
        .conflicts = record->conflicts,
        .only_repeated = only_repeated,
        .more_time_helps = !only_repeated && !record->is_replay && !record->conflicts_settled,
    };
    if (record->obstacle)
        report_gap(result, string_copy(record->obstacle), true);
    EACH (gap, record->gaps)
        report_gap(result, string_copy(*gap), false);
    for (const struct loss *loss = losses; loss < losses + COUNT_OF(losses); loss++)
        if ((record->facts & loss->fact) && (disturbs || loss->fact == FACT_WAITS_HIDDEN))
            report_gap(result, string_copy(loss->gap), loss->minor);
    if (!disturbs && cell->placement != PLACEMENT_FREE && facts_lack_runtime(record->facts))
        report_gap(result, string_copy("a program was not pinned: " WHY_UNREACHED), false);
    if (record->unmatched + record->ignored)
        report_gap(result,
                   string_format("failed trials that `failure` or `ignore` left out: %ld",
                                 record->unmatched + record->ignored),
                   false);
    if (record->skipped && result->verdict != VERDICT_SKIP)
        report_gap(result, string_format("trials that skipped themselves: %ld", record->skipped),
                   false);
}
