/* Formats the messages of nv_error. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool nv_fail(nv_error *error, nv_status status, const char *format, ...)
{
    nv_error filled = {.status = status}; /* an argument may point into *error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(filled.message, sizeof filled.message, format, arguments);
    va_end(arguments);
    *error = filled;
    return false;
}

bool nv_fail_in(nv_error *error, const char *place_format, ...)
{
    char place[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, place_format);
    vsnprintf(place, sizeof place, place_format, arguments);
    va_end(arguments);
    return nv_fail(error, error->status, "%s: %s", place, error->message);
}

void nv_assert_no_stale_error(const nv_error *error)
{
#ifdef NVSIM_SANITIZE
    if (error->status != NV_OK) {
        fprintf(stderr, "a handled failure left its message behind: %s\n", error->message);
        abort();
    }
#else
    (void)error;
#endif
}
