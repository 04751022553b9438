/* Workloads that are given on the command line. */
#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/scenario/per_trial.h"
#include "harness/suite/suite.h"

#include <string.h>

bool workload_from_words(struct workload *workload, char *const *words, struct error *error)
{
    const char *search_path = getenv("PATH");
    EACH (word, words) {
        size_t name = strcspn(*word, "=/");
        bool assigns = !workload->command && name && (*word)[name] == '=';
        char ***list = assigns ? &workload->env : &workload->command;
        arrput(*list, string_copy(*word));
        if (assigns && !strncmp(*word, "PATH=", 5))
            search_path = *word + 5;
    }
    if (!workload->command)
        return fail(error, "the command names no program");
    workload->has_placeholders |= per_trial_in_words(words) != 0;
    if (strstr(workload->command[0], TEST_PLACEHOLDER)) /* each test is a program of its own */
        return true;
    AUTO_FREE char *path = program_locate(workload->command[0], search_path, error);
    return path;
}

char *workload_name(const struct workload *workload)
{
    return string_copy(basename(workload->command[0]));
}
