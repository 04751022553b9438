/* The order that every run of a program has, as vector clocks over the events of a log. */
#pragma once

#include "harness/trace/log.h"

struct clocks;

struct clocks *clocks_open(const struct log *log);
void clocks_close(struct clocks *clocks);

/* Takes each event of the log in turn, and returns the number of its thread's clock just then. */
int clocks_advance(struct clocks *clocks, const struct event *event);

/* Whether a clock had heard of all that a thread did before the event with the index `time`. */
bool clocks_have_heard(const struct clocks *clocks, int clock, int thread, uint32_t time);
