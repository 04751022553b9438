#include "harness/common/error.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(struct error *error, const char *format, ...)
{
    struct error written; /* the arguments may include the old text */
    va_list values;
    va_start(values, format);
    vsnprintf(written.text, sizeof written.text, format, values);
    va_end(values);
    *error = written;
    return false;
}
