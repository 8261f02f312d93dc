/* Errors as values. A function that can fail returns false (or NULL) and fills the caller's nv_error.
 * One that succeeds leaves it alone, so an attempt whose failure is handled takes an nv_error of its own. */
#ifndef NV_BASE_ERROR_H
#define NV_BASE_ERROR_H

#include <stdbool.h>

#define NV_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The values are the command's exit statuses. */
typedef enum {
    NV_OK = 0,
    NV_OUT_OF_TOLERANCE = 1,
    NV_BAD_INPUT = 2,
    NV_JOB_FAILED = 3,   /* the simulated job could not finish */
    NV_SYSTEM_ERROR = 4, /* could not write, or an internal fault */
} nv_status;

typedef struct {
    nv_status status;
    char message[1024]; /* "place: cause; remedy", with no final newline */
} nv_error;

/* Fills `error` and returns false, so that callers can `return nv_fail(...)`. */
bool nv_fail(nv_error *error, nv_status status, const char *format, ...) NV_PRINTF(3);

/* Puts "PLACE: " before the message already in `error`, and returns false. */
bool nv_fail_in(nv_error *error, const char *place_format, ...) NV_PRINTF(2);

/* After a success. Test builds abort if a failure that was handled has left its message in `error`. */
void nv_assert_no_stale_error(const nv_error *error);

#endif
