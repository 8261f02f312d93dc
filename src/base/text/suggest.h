/* "Did you mean ...?" for a name that is not known. */
#ifndef NV_BASE_TEXT_SUGGEST_H
#define NV_BASE_TEXT_SUGGEST_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Lists of names end with NULL. */

/* The name that `word` most likely misspells, or NULL if none is close. */
const char *nv_nearest(const char *word, const char *const *names);

/* Fails with "unknown WHAT 'WORD'; did you mean 'NAME'?" or, if no name is close, with the list. */
bool nv_fail_unknown(nv_error *error, const char *what, const char *word, const char *const *names);

/* Finds `word` whatever its letter case, with '-' and '_' alike, or fails as nv_fail_unknown does. */
bool nv_parse_choice(const char *word, const char *what, const char *const *names, uint32_t *index,
                     nv_error *error);

#endif
