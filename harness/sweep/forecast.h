/*
 * How a sweep's budget is divided. It knows no clock and no process. All times are in seconds of
 * the whole machine: a trial on one of four CPUs costs a quarter of its length.
 */
#pragma once

#include <stdbool.h>

/* Start from a zeroed struct with the first two set. */
struct forecast {
    double budget; /* INFINITY if each cell has its own */
    long cells;
    long ran;                     /* cells that have had their plain run */
    double plain, plain_of_kept;  /* what those cost; the same of those that are to be disturbed */
    double plain_of_done, rounds; /* of those that have had their first round, both costs */
    double explaining;
};

void forecast_note_plain_run(struct forecast *forecast, double cost, bool is_kept);
void forecast_note_first_round(struct forecast *forecast, double plain_cost, double cost);

/* What it will still take to run each cell once; and to give each its first round as well. */
double forecast_plain_runs(const struct forecast *forecast);
double forecast_first_rounds(const struct forecast *forecast);

/* Whether enough has been seen to go by. */
bool forecast_is_ripe(const struct forecast *forecast, double elapsed);

/* What explaining one more finding may cost. */
double forecast_explaining(const struct forecast *forecast, double elapsed);

/* By how much the budget may be passed, to explain what was found last. */
double forecast_overtime(const struct forecast *forecast);
