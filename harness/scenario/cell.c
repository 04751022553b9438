#include "harness/scenario/cell.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/scenario/services.h"

const char *const placement_names[] = {"free", "spread", "packed", "single", "cross-numa", NULL};
const char *const perturb_names[] = {"auto", "none", "calls", NULL};

void workload_release(struct workload *workload)
{
    strings_free(workload->command);
    strings_free(workload->env);
    free(workload->directory);
    free(workload->input);
    services_free(workload->services);
    *workload = (struct workload){0};
}

struct workload workload_copy(const struct workload *workload)
{
    return (struct workload){
        .command = strings_copy(workload->command),
        .env = strings_copy(workload->env),
        .directory = string_copy(workload->directory),
        .input = string_copy(workload->input),
        .services = services_copy(workload->services),
        .has_placeholders = workload->has_placeholders,
        .hosted = workload->hosted,
    };
}

void expectation_release(struct expectation *expect)
{
    free(expect->signal);
    free(expect->output);
    free(expect->function);
    free(expect->diagnosis);
    free(expect->test);
    *expect = (struct expectation){0};
}

void requirements_free(struct requirement *requirements)
{
    EACH (requirement, requirements) {
        free(requirement->file);
        free(requirement->program);
        strings_free(requirement->probe);
        free(requirement->reason);
    }
    arrfree(requirements);
}

static struct requirement *requirements_copy(struct requirement *requirements)
{
    struct requirement *copies = NULL;
    EACH (need, requirements) {
        struct requirement copy = {string_copy(need->file), string_copy(need->program),
                                   strings_copy(need->probe), string_copy(need->reason)};
        arrput(copies, copy);
    }
    return copies;
}

char **command_for_shell(const char *line)
{
    char **command = NULL;
    arrput(command, string_copy("sh"));
    arrput(command, string_copy("-c"));
    arrput(command, string_copy(line));
    return command;
}

char ***commands_copy(char **const *commands)
{
    char ***copies = NULL;
    EACH (command, commands)
        arrput(copies, strings_copy(*command));
    return copies;
}

void commands_free(char ***commands)
{
    EACH (command, commands)
        strings_free(*command);
    arrfree(commands);
}

/* Where a cell keeps the strings, and the lists of strings, that it owns. */
#define AT(member) offsetof(struct cell, member)
static const size_t owned_strings[] = {
    AT(scenario),         AT(variant),         AT(test),          AT(failure),
    AT(ignore),           AT(recipes),         AT(skip_reason),   AT(skip_output),
    AT(error_reason),     AT(error_output),    AT(expect.signal), AT(expect.output),
    AT(expect.diagnosis), AT(expect.function), AT(expect.test),   AT(past.build),
    AT(past.ledger),
};
static const size_t owned_lists[] = {AT(build),      AT(reset),  AT(focus),       AT(locks),
                                     AT(tests.list), AT(accept), AT(past.recipes)};

static char **string_at(struct cell *cell, size_t offset)
{
    return (char **)((char *)cell + offset);
}

static char ***list_at(struct cell *cell, size_t offset)
{
    return (char ***)((char *)cell + offset);
}

struct cell cell_copy(const struct cell *cell)
{
    struct cell copy = *cell;
    for (size_t i = 0; i < COUNT_OF(owned_strings); i++)
        *string_at(&copy, owned_strings[i]) = string_copy(*string_at(&copy, owned_strings[i]));
    for (size_t i = 0; i < COUNT_OF(owned_lists); i++)
        *list_at(&copy, owned_lists[i]) = strings_copy(*list_at(&copy, owned_lists[i]));
    copy.workload = workload_copy(&cell->workload);
    copy.requirements = requirements_copy(cell->requirements);
    copy.setups = commands_copy(cell->setups);
    copy.cleanups = commands_copy(cell->cleanups);
    return copy;
}

void cell_release(struct cell *cell)
{
    for (size_t i = 0; i < COUNT_OF(owned_strings); i++)
        free(*string_at(cell, owned_strings[i]));
    for (size_t i = 0; i < COUNT_OF(owned_lists); i++)
        strings_free(*list_at(cell, owned_lists[i]));
    workload_release(&cell->workload);
    requirements_free(cell->requirements);
    commands_free(cell->setups);
    commands_free(cell->cleanups);
    *cell = (struct cell){0};
}

char *cell_build_key(const struct cell *cell)
{
    if (!cell->build)
        return NULL;
    AUTO_FREE char *command = text_quote_command(cell->build);
    AUTO_FREE char *variables = text_quote_command(cell->workload.env);
    return string_format("%s\n%s\n%s", cell->workload.directory ?: "", variables, command);
}
