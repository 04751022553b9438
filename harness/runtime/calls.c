/* Wrappers for other calls that races gather round: the environment, dlclose and close. */
#include "harness/runtime/runtime.h"

#define AROUND(call, object, forward)                                                              \
    point_before_call(call, CALLER);                                                               \
    tracing_note_call(call, CALLER, (uintptr_t)(object), 0);                                       \
    __typeof__(forward) result = (forward);                                                        \
    point_after_call(call, CALLER);                                                                \
    return result

WRAPPER(char *, getenv, const char *name)
{
    AROUND(CALL_GETENV, &environ, REAL(getenv)(name));
}

WRAPPER(int, setenv, const char *name, const char *value, int overwrite)
{
    AROUND(CALL_SETENV, &environ, REAL(setenv)(name, value, overwrite));
}

WRAPPER(int, unsetenv, const char *name)
{
    AROUND(CALL_SETENV, &environ, REAL(unsetenv)(name));
}

WRAPPER(int, putenv, char *assignment)
{
    AROUND(CALL_SETENV, &environ, REAL(putenv)(assignment));
}

WRAPPER(int, dlclose, void *handle)
{
    AROUND(CALL_DLCLOSE, handle, REAL(dlclose)(handle));
}

WRAPPER(int, close, int descriptor)
{
    point_before_close(CALLER, descriptor);
    tracing_note_call(CALL_CLOSE, CALLER, (uintptr_t)descriptor, 0);
    int result = REAL(close)(descriptor);
    point_after_call(CALL_CLOSE, CALLER);
    return result;
}
