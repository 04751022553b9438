/* The guardian's one trial, and the files that start it, look at it and clear up after it. */
#pragma once

#include "harness/supervise/guardian/services.h"

/* main.c sets this up. */
extern struct guardian {
    struct arena *arena;
    struct capture *capture;
    const char *scratch;
    unsigned placeholders;
    struct error unusable; /* why no trial can start, if so */
    int signals, timer;    /* descriptors */
} guardian;

extern struct fork_server {
    pid_t pid;
    enum launch launch;
    int variables;
    bool busy; /* owes us a status */
} server;

extern struct running_trial {
    bool running;
    struct request request;
    struct reply reply;
    pid_t child; /* 0 if the server forked it */
    double began;
} trial;

/* trial.c */
void trial_start(const struct request *request);
sigset_t trial_signals(void);
void trial_take_signals(void);
void trial_finish(enum ending ending, int code);

/* True if the services need nothing but to be watched. */
bool trial_follow(struct next_step step);

/* look.c. The timer calls the last. */
void look_afresh(void); /* as the trial's time begins */
void look_soon(void);   /* as something has just been set going */
void look(void);

/* clear.c */
void clear_server(void);
void clear_tree(void); /* all but the fork server */
void clear_up(void);   /* the same, and the scratch folder */
