/* The index arithmetic of topology files: numbers, 'names', lists, variables and C's operators, with // for
 * whole division. */
#ifndef NV_TOPOLOGY_LOAD_EXPRESSION_H
#define NV_TOPOLOGY_LOAD_EXPRESSION_H

#include "base/json/json.h"

/* A list if `list` is set, text if `text` is, otherwise a number. It borrows from the JSON that it came from.
 */
typedef struct {
    double number;
    const char *text;
    size_t length;
    const nv_json *list;
} nv_value;

/* Where an expression finds its variables. */
typedef struct {
    bool (*look_up)(void *self, const char *name, size_t length, nv_value *value, nv_error *error);
    void *self;
    uint64_t *work; /* grows by the characters read */
} nv_environment;

/* A failure gives the cause; the caller adds the place. */
bool nv_evaluate(const nv_environment *environment, const char *expression, nv_value *value, nv_error *error);

/* Adds `pattern` to `text`, with each {expression} replaced by its value. */
bool nv_interpolate(const nv_environment *environment, const char *pattern, nv_text *text, nv_error *error);

/* A JSON number, flag, string or list as it stands. A number in quotes is a number. */
nv_value nv_value_of(const nv_json *json);

/* Adds a value as text. */
void nv_value_add(nv_text *text, const nv_value *value);

#endif
