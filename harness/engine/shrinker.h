/* What the steps of shrinking share. */
#pragma once

#include "harness/engine/session.h"

static const double RELIABLE = 0.9, TELLING = 0.3; /* rates of failure */

enum {
    FEW_PAUSES = 3,
    MANY_PAUSES = 10,
    SPINNING_LIMIT_US = 12000, /* outlasts a few of the kernel's time slices */
};

struct shrinker {
    struct session *session;
    const struct outcome *original;
    struct sought exact, lenient; /* the same failure; the second takes stand-ins */
    double began, budget, deadline;
    double latest; /* to which the deadline can be put off */
    long sample;   /* trials to judge a plan by */
    struct plan best;
    double rate;
    struct outcome example; /* of the best plan, if one has failed */
};

/* shrinker.c */
bool shrinker_has_time(const struct shrinker *shrinker);
void shrinker_allow(struct shrinker *shrinker, double budgets); /* at least this much more time */
bool shrinker_is_in_same_case(const struct outcome *outcome, void *shrinker);
struct question shrinker_question(struct shrinker *shrinker, const struct plan *plan,
                                  struct outcome *example);

/* These two take over the plan, and make it the best if it fails often enough. */
bool shrinker_try(struct shrinker *shrinker, struct plan plan, double needed);
bool shrinker_try_smaller(struct shrinker *shrinker, struct plan plan);

/* reproduce.c */
void reproduce(struct shrinker *shrinker);

/* Searches for so many budgets. True if the best plan was replaced. */
bool reproduce_more_simply(struct shrinker *shrinker, double budgets);
