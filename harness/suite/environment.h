/* A workload's variables: an stb_ds array of NAME=value, on top of our own environment. */
#pragma once

/* The value that the workload would see, or NULL. */
const char *environment_get(char *const *env, const char *name);

/* Adds a copy of NAME=value, in place of any earlier value. */
void environment_put(char ***env, const char *assignment);
void environment_set(char ***env, const char *name, const char *value);

/* The same for a variable seen under a runner, if it is the runner that set or changed it. */
void environment_adopt(char ***env, const char *assignment);
