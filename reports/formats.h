/* The file writers. Each gets a result whose strings text_clean has been through. */
#pragma once

#include "harness/result/result.h"

#include <stdio.h>

#define RESULT_FILE "result.json"

typedef void format_writer(FILE *out, const struct result *result, const char *folder);

format_writer write_json, write_junit, write_markdown, write_html;
