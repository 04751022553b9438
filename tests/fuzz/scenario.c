/* Any bytes give cells or an error, never both, and never a crash or a leak. */
#include "harness/scenario/scenario.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    struct json json;
    struct cell *cells = NULL;
    if (json_parse(&json, "input", (const char *)data, size, &error))
        cells = scenario_expand(&json, "/folder");
    if (!cells == !*error.text)
        abort();
    cells_free(cells);
    json_close(&json);
    return 0;
}
