/* NCCL's environment variables, as --env gives them. To model one more, add a row to the table in nccl_env.c
 * and read it where it has its effect. */
#ifndef NV_HARDWARE_NCCL_ENV_H
#define NV_HARDWARE_NCCL_ENV_H

#include "base/error.h"
#include "base/text/text.h"

/* Zeroed, it has no variable. */
typedef struct {
    nv_strings assignments; /* "NAME=VALUE", each checked, and one for each name */
} nv_env;

/* Whether `text` begins as the name of a variable does. */
bool nv_env_is_variable(const char *text);

/* Takes the variables from a list of settings, and appends the others to `parameters`, together with those
 * that some variables stand for. One warning names the variables that are not modelled. Free `env` either
 * way.
 */
bool nv_env_read(nv_env *env, const nv_strings *settings, nv_strings *parameters, nv_strings *warnings,
                 nv_error *error);
void nv_env_free(nv_env *env);

/* In what follows, `name` is in the table. */

/* NULL if it is not set. */
const char *nv_env_text(const nv_env *env, const char *name);
int64_t nv_env_number(const nv_env *env, const char *name, int64_t by_default);

/* Whether the list in NCCL_ALGO or NCCL_PROTO leaves `item` to a collective. Both take nvsim's names. With no
 * list, every item is allowed. */
bool nv_env_allows(const nv_env *env, const char *name, const char *collective, const char *item);

#endif
