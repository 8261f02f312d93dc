/* The variables and loop indices that one use of a topology file can see. */
#ifndef NV_TOPOLOGY_LOAD_SCOPE_H
#define NV_TOPOLOGY_LOAD_SCOPE_H

#include "base/limits.h"
#include "topology/load/expression.h"

typedef struct {
    const char *name;
    const nv_json *rules;      /* the object with its range, choices and help, or NULL */
    const nv_json *definition; /* a value or an expression */
    bool is_flag;
    const char *setting; /* the --set that replaced the definition, or NULL */
    nv_value value;
    bool known, evaluating, used;
} nv_variable;

typedef struct {
    const char *name;
    nv_value value;
} nv_loop_index;

typedef struct {
    nv_environment environment;
    NV_ARRAY(nv_variable) variables;
    nv_loop_index indices[NV_MAX_LOOPS + 1]; /* the loops, and "i" */
    uint32_t index_count;
    uint32_t evaluating; /* variables being worked out, which cannot see the indices */
    bool error_has_place;
} nv_scope;

/* A scope must not move after this. */
void nv_scope_init(nv_scope *scope, uint64_t *work);
void nv_scope_free(nv_scope *scope);

/* Adds a file's "variables", or redefines those that the file it extends declared. */
bool nv_scope_declare(nv_scope *scope, const nv_json *variables, nv_error *error);

/* NULL if there is no such variable, with a suggestion in `error`. */
nv_variable *nv_scope_find(nv_scope *scope, const char *name, nv_error *error);

/* Replace a variable's definition, before anything is evaluated. */
bool nv_variable_assign(nv_variable *variable, nv_value value, nv_error *error);
bool nv_variable_assign_text(nv_variable *variable, const char *text, nv_error *error);

/* Works out every variable that nothing has used yet. */
bool nv_scope_finish(nv_scope *scope, nv_error *error);

/* A JSON string is an expression; any other value stands for itself. Failures name the place. */
bool nv_scope_value(nv_scope *scope, const nv_json *json, nv_value *value, nv_error *error);
/* As nv_scope_value, for a whole number up to `max`. A NULL `json` leaves `count` alone. */
bool nv_scope_count(nv_scope *scope, const nv_json *json, uint32_t max, uint32_t *count, nv_error *error);
/* Replaces `text` by a scalar, with its {expressions} worked out. */
bool nv_scope_text(nv_scope *scope, const nv_json *json, nv_text *text, nv_error *error);

/* After an expression at `json` failed: names that place, unless the error already names a variable's
 * definition. */
bool nv_scope_fail_in(const nv_scope *scope, const nv_json *json, nv_error *error);

/* Calls `visit` for each turn of an entry's "for" loops for which its "if" holds. */
typedef bool nv_visitor(void *self, const nv_json *entry, nv_error *error);
bool nv_scope_repeat(nv_scope *scope, const nv_json *entry, nv_visitor *visit, void *self, nv_error *error);

/* Adds `steps` to `work`, and fails at `place` past a fixed limit, so that no file can keep a load busy for
 * long. */
bool nv_spend(uint64_t *work, uint64_t steps, const nv_json *place, nv_error *error);

#endif
