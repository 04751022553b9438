/* JSON laid out as a person would write it, for files that people read, edit and commit. */
#pragma once

#include <cjson/cJSON.h>

/* Indented by two spaces, with each short list or object on one line. The caller frees it. */
char *json_layout(const cJSON *root);
