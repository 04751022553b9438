/* Whether a finding is the failure that a scenario expects. */
#include "harness/evidence/verdict.h"

#include "harness/common/memory.h"
#include "harness/common/values.h"

static void list_functions(char **list, const struct frame *frames)
{
    EACH (frame, frames)
        if (frame->function)
            string_append(list, "%s\n", frame->function);
}

static bool names_function(const char *expression, const struct finding *finding)
{
    AUTO_FREE char *functions = NULL;
    list_functions(&functions, finding->stack);
    EACH (stack, finding->other_stacks)
        list_functions(&functions, stack->frames);
    EACH (pause, finding->pauses)
        list_functions(&functions, pause->stack);
    return pattern_matches(expression, functions);
}

bool expectation_is_met(const struct expectation *expect, const struct finding *finding)
{
    return expect->fails && (!expect->kind || expect->kind == finding->kind) &&
           (!expect->signal || string_equal(expect->signal, finding->signal)) &&
           (!expect->exit_status || expect->exit_status == finding->exit_status) &&
           (!expect->output || pattern_matches(expect->output, finding->output) ||
            pattern_matches(expect->output, finding->message)) &&
           (!expect->test || pattern_matches(expect->test, finding->test)) &&
           (!expect->function || names_function(expect->function, finding)) &&
           (!expect->diagnosis || pattern_matches(expect->diagnosis, finding->diagnosis));
}

bool expectation_is_open(const struct expectation *expect, const struct finding *finding)
{
    struct expectation rest = *expect;
    rest.diagnosis = NULL;
    return expect->diagnosis && !finding->diagnosis && expectation_is_met(&rest, finding);
}

bool expectation_fits_symptom(const struct expectation *expect, const struct finding *symptom)
{
    struct expectation rest = *expect;
    rest.function = rest.diagnosis = NULL;
    return expectation_is_met(&rest, symptom);
}
