/* What the search knows, shared between the files that learn and the strategies that propose. */
#pragma once

#include "harness/common/memory.h"
#include "harness/search/search.h"
#include "harness/trace/trace.h"

/* One thread's part in a conflict: a single access, or a whole stretch under a lock. */
struct side {
    struct thread_name thread;
    struct moment begin, end; /* `end.site` may be NO_SITE */
    bool is_long_copy;
};

struct meeting {
    struct side sides[2]; /* in the order seen */
    int phase;
};

enum { MEETING_FIRST, MEETING_LAST, MEETING_ANY, MEETINGS };
enum { LONGEST_CONTEXT = 10 };
enum { VARIATIONS = 6 };   /* ways to let two threads through a conflict */
enum { PLAIN_ROUNDS = 4 }; /* pairs of tries that keep to the first and the last meeting */

/* Two sites at which two threads touched one thing, and one of them changed it. */
struct conflict {
    struct meeting meetings[MEETINGS];
    long times_seen, seen_at; /* the second is the latest trial that showed it */
    int sites[2];             /* those that tell it from others */
    double promise;           /* how often conflicts of its kind are bugs, roughly */
    bool one_way;             /* only side 0 can hurt side 1, as exit can a running thread */
    int group;
    struct plan context; /* if no plain run reaches one of its sites: a plan that did */
    int tries, misses;
    int leader;        /* the site that went first in its latest try */
    int earlier_tries; /* on the nights before */
    int halfway_tries; /* which the others do not count */
    int completed;     /* the tries whose trials ran to their end */
};

/* The conflicts between two functions tend to stand or fall together. */
struct conflict_group {
    int *conflicts; /* an stb_ds array of indexes */
    int tries, misses, shuffles;
    int earlier_tries;
};

enum { VISITORS = 3 };

struct site_knowledge {
    struct visitor {
        struct thread_name thread;
        uint32_t visits;
    } visitors[VISITORS]; /* a sample */
    int visitor_count;
    long visits;
    int *conflicts; /* an stb_ds array of indexes */
    int aimed_tries, blind_tries;
    double weight; /* these two are 0 until worked out */
    uint64_t function;
    bool ordinary; /* reached with no pause but at the starts of threads */
    bool preferred, banned;
};

struct covered_module {
    bool takes_probes, opened;
    bool *decoded; /* for each function; NULL if the module is not to be patched */
    struct watched *probes;
};

/* Which pages of a large module's code an undisturbed trial ran. */
struct used_pages {
    uint64_t module; /* a key */
    uint64_t first_offset;
    uint64_t *bits; /* an stb_ds array */
};

struct account {
    double seconds; /* spent, and promised to running trials */
    long trials, failures;
};

enum { MOST_STRATEGIES = 16, MOST_AIMS = 24 };

struct aim {
    int conflict, phase;
    int first, brink, end; /* its pauses; the two at `brink` are to meet */
};

/* What is kept of a trial that was proposed, until it has ended. */
struct proposal {
    long key; /* as in the trial */
    const struct strategy *strategy;
    struct account *account;
    double advance; /* the seconds that it was charged beforehand */
    struct aim aims[MOST_AIMS];
};

struct search {
    struct program *program;
    const struct cell *cell;
    struct pace pace; /* as last told */
    struct random random;
    bool instructions; /* whether probes may be used */
    int tripped;       /* trials that died of a probe's trap */

    struct covered_module *covered; /* in step with the program's modules */
    struct used_pages *used_pages;
    struct watched *watched, *watched_with_entries;
    bool watched_is_stale, learning;
    bool traces_only_calls;
    long watched_count;

    struct site_knowledge *sites; /* in step with the program's sites */
    int *seen;                    /* the sites that some thread has visited */
    uint64_t *suspects;           /* the functions that are preferred */
    bool pressing;                /* whether the plan being made favours what is preferred */
    struct thread_name *threads;  /* those that were started or forked */
    int phases; /* see trace.h; pauses in different ones do not get in each other's way */
    struct conflict *conflicts;
    struct conflict_group *groups;
    struct conflict_number *conflict_numbers, *group_numbers;
    struct ledger_entry *ledger; /* of the nights before */
    struct function_shape *shapes;
    long groups_aimed_at;
    long *module_conflicts; /* how many sides each module holds; the first entry is for none */

    long completed, newest_conflict_at; /* trials: in all, and when the last conflict was found */
    bool table_was_full;

    struct proposal *proposals; /* an stb_ds map */
    long proposed;
    struct account accounts[MOST_STRATEGIES];
    struct account patient, impatient;
    double tracing_seconds; /* what the latest trace added to its trial */
    long surveys_wanted, surveys_started, surveys_done;
    bool sleepers_matter, limits_matter, focus_matched;
    long aimed_trials, undisturbed_trials, starts_tried, long_trials;
    long lone_trials_wanted;
    double seconds; /* that the trials so far have taken, those side by side counting once */
    double undisturbed_seconds, fresh_seconds;
};

struct strategy {
    /* Its due part of the time just now, relative to the others; 0 if it has nothing to try. */
    double (*share)(const struct search *search);
    void (*propose)(struct search *search, struct trial *trial);
    void (*learn)(struct search *search, const struct outcome *outcome); /* may be NULL */
};

extern const struct strategy undisturbed_strategy, survey_strategy, aimed_strategy,
    shuffle_strategy, blind_strategy, starts_strategy, long_strategy;

/* search.c. NULL if it is not the search's own. Valid until the next trial is proposed. */
struct proposal *proposal_of(struct search *search, const struct trial *trial);

/* strategy_aimed.c, strategy_blind.c */
void aim(struct search *search, struct trial *trial, struct pause like);
void aims_learn(struct search *search, const struct outcome *outcome);
void guess(struct search *search, struct trial *trial, struct pause like);

/*
 * halfway.c: appends the pauses that bring one side into the middle of the other, if the two are of
 * a kind that has a middle. The first two are to meet.
 */
bool halfway_add_meeting(struct search *search, struct plan *plan, struct pause like,
                         const struct meeting *meeting, int attempt);

/* strategy_survey.c: a lost race may run code, and so show conflicts, that no survey has seen. */
void trace_if_cheap(struct search *search, struct trial *trial);
void trace_note_cost(struct search *search, const struct outcome *outcome);

/* watching.c */
void watching_note_modules(struct search *search, const struct log *log);
void watching_learn(struct search *search, const struct outcome *outcome);
void watching_note_pages(struct search *search, const struct log *log);
void watching_forget_pages(struct search *search);
void watching_rest(struct search *search);
void watching_wake(struct search *search);
void watching_release(struct search *search);

/* analysis.c */
void analysis_learn(struct search *search, const struct outcome *outcome);

/* conflicts.c */
struct conflict *conflict_between(struct search *search, int site, int other); /* NULL if full */
bool conflict_is_known(struct search *search, int site, int other);
void conflicts_release(struct search *search);

/* Which try comes next. Over the nights, the plain rounds come round again. */
static inline int conflict_next_try(const struct conflict *conflict)
{
    return conflict->earlier_tries % (2 * PLAIN_ROUNDS) + conflict->tries;
}

/* The one of its meetings that its next try is to use. */
const struct meeting *conflict_next_meeting(const struct search *search,
                                            const struct conflict *conflict);

/* Both favour the promising and the untried. -1 if the trial aims at each one's phase already. */
long conflicts_draw(struct search *search, const struct trial *trial);
struct conflict_group *conflicts_draw_group(struct search *search);

/* ledger.c. The text may be NULL. */
void ledger_read(struct search *search, const char *text);
int ledger_tries_of(struct search *search, const struct conflict *conflict);
void ledger_release(struct search *search);

/* sites.c */
struct site_knowledge *site_knowledge(struct search *search, int site);
void site_note_visit(struct search *search, int site, const struct thread_name *thread,
                     uint32_t visit);
double site_weight(struct search *search, int site); /* 0 if it must not be used */

/* Keys that are equal within one function. */
uint64_t site_function(struct search *search, int site);
uint64_t function_at(struct search *search, struct place place);

/* preference.c: a factor for the site's weight. */
double preference_for(struct search *search, int site);

/* pauses.c: building plans */

/* A pause that lasts until nothing else can run, with the limit and patience that suit just now. */
struct pause pause_like(struct search *search);

/* Appends a copy of `like` for one thread, or for all but that thread, and returns it. */
struct pause *pause_add(struct plan *plan, struct pause like, struct moment moment, enum who who,
                        const struct thread_name *thread);

/*
 * Makes the threads start one after the other, once their creator has stopped: `first` before the
 * rest, or if that is NULL, in the order of their creation.
 */
void pauses_start_in_turn(struct search *search, struct plan *plan, struct pause like,
                          const struct thread_name *first);

/* Lets whoever is still paused at the end run after the exit handlers, and bounds the pauses. */
void pauses_finish(struct search *search, struct trial *trial, struct pause like);
