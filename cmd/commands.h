/* The subcommands. Each returns its exit status; main prints the error if one was filled in. */
#pragma once

#include "cmd/options.h"

#define DEFAULT_SCENARIO_FILE "scenarios.json"
#define HUNT_ADVICE "to test one program, use jostle hunt -- CMD"

enum {
    EXIT_UNTESTED = 125,
    EXIT_BY_SIGNAL = 128, /* plus a signal's number: main then dies of that signal */
};

int run_main(const struct options *options, struct error *error);
int suite_main(const struct options *options, struct error *error);
int demo_main(const struct options *options, struct error *error);
int hunt_main(const struct options *options, struct error *error);
int replay_main(const struct options *options, struct error *error);
int compare_main(const struct options *options, struct error *error);
int report_main(const struct options *options, struct error *error);
int doctor_main(const struct options *options, struct error *error);
int init_main(const struct options *options, struct error *error);
