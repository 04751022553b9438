#include "harness/sweep/forecast.h"

#include <math.h>

/* Two surveys or more, and an aimed trial. What first rounds really cost soon outweighs this. */
static const double FIRST_ROUND_IN_RUNS = 5, WEIGHT_OF_GUESS = 0.05;
static const double RIPE_SHARE = 0.05;
enum { RIPE_CELLS = 3 };
/* Each finding gets a part of what is left of the share, so that some is left for any number. */
static const double EXPLAINING_SHARE = 0.3, LEAST_EXPLAINING = 6, PART_FOR_ONE = 0.25;
static const double PART_OF_SLACK = 0.5;
static const double OVERTIME_SHARE = 0.03, LEAST_OVERTIME = 1;

void forecast_note_plain_run(struct forecast *forecast, double cost, bool is_kept)
{
    forecast->ran++;
    forecast->plain += cost;
    forecast->plain_of_kept += is_kept ? cost : 0;
}

void forecast_note_first_round(struct forecast *forecast, double plain_cost, double cost)
{
    forecast->plain_of_done += plain_cost;
    forecast->rounds += cost;
}

/* How much more of something there will be, if the cells to come are like those that ran. */
static double still_to_come(const struct forecast *forecast, double so_far)
{
    return so_far * (double)(forecast->cells - forecast->ran) / fmax((double)forecast->ran, 1);
}

double forecast_plain_runs(const struct forecast *forecast)
{
    return still_to_come(forecast, forecast->plain);
}

double forecast_first_rounds(const struct forecast *forecast)
{
    double in_runs = (forecast->rounds + FIRST_ROUND_IN_RUNS * WEIGHT_OF_GUESS) /
                     (forecast->plain_of_done + WEIGHT_OF_GUESS);
    double waiting = forecast->plain_of_kept - forecast->plain_of_done +
                     still_to_come(forecast, forecast->plain_of_kept);
    return forecast_plain_runs(forecast) + in_runs * fmax(waiting, 0);
}

bool forecast_is_ripe(const struct forecast *forecast, double elapsed)
{
    return forecast->ran == forecast->cells ||
           (forecast->ran >= RIPE_CELLS && elapsed >= RIPE_SHARE * forecast->budget);
}

double forecast_overtime(const struct forecast *forecast)
{
    return fmax(LEAST_OVERTIME, OVERTIME_SHARE * forecast->budget);
}

double forecast_explaining(const struct forecast *forecast, double elapsed)
{
    double needed = forecast_first_rounds(forecast);
    double slack = forecast->budget - elapsed - needed;
    double share = fmax(LEAST_EXPLAINING, EXPLAINING_SHARE * forecast->budget);
    /* Only what no first round is waiting for may run over. */
    double spare = needed > 1e-6 ? PART_OF_SLACK * slack
                                 : PART_OF_SLACK * fmax(slack, 0) + forecast_overtime(forecast);
    return fmax(0, fmin(spare, PART_FOR_ONE * (share - forecast->explaining)));
}
