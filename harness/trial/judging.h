/* What the runner does with a trial that has ended. */
#pragma once

#include "harness/trial/runner.h"

/* classify.c. Takes an outcome that has its reply and its log, and fills in the rest. */
void outcome_classify(struct runner *runner, const struct capture *capture, bool has_probes,
                      struct outcome *outcome);

/* Lets the crash of a descendant fail a trial that passed otherwise, unless it is a death test. */
void outcome_judge_descendants(struct runner *runner, struct outcome *outcome);

/* Whether the command itself ran to its end and passed. */
bool outcome_passed(const struct outcome *outcome);

/* Whether no pause and no trace had any part in it. */
bool outcome_is_plain(const struct outcome *outcome);

/* death_tests.c. Takes the crashes that every plain trial has out of the log. */
void death_tests_excuse(struct runner *runner, struct outcome *outcome);

/* services.c. Comes after outcome_classify, and may spoil the outcome. */
void services_judge(struct runner *runner, const struct capture *capture, struct outcome *outcome);

/* room.c */
void room_learn(struct runner *runner, const struct outcome *outcome);

/* The part of a CPU to allow for a trial that slept for so much of its time. */
double room_busyness(double idle_seconds, double seconds);

/* forking.c. It learns after room_learn. */
void forking_begin(struct runner *runner);
void forking_learn(struct runner *runner, enum launch asked, const char *printed,
                   const struct outcome *outcome);

/* How a worker's next server is to fork its trials, and for how long one that took so long lives.
 */
enum launch forking_next_server(const struct runner *runner);
double forking_server_life(const struct runner *runner, enum launch launch, double start_seconds);

/* names.c. Learns which names are fixed, and moves leftovers away. May spoil the outcome. */
void names_learn(struct runner *runner, struct outcome *outcome);
void names_release(struct names *names);
