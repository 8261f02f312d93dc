/* A sweep: one study, run at every combination of the values of some varied names. */
#ifndef NV_STUDY_SWEEP_SWEEP_H
#define NV_STUDY_SWEEP_SWEEP_H

#include "base/limits.h"
#include "study/study.h"

typedef struct {
    char *name; /* as the user wrote it, and as its column is called */
    char *key;  /* of the configuration, or NULL for a parameter of the machine */
    nv_strings values;
    const nv_json *origin; /* where the study file lists them, or NULL */
} nv_sweep_axis;

typedef struct {
    const nv_command *kind;
    cJSON *base;                  /* the configuration that every point starts from */
    NV_ARRAY(nv_sweep_axis) axes; /* the last changes fastest; the seed, if varied, is last */
    uint32_t point_count;
    uint32_t seed_count; /* so many points in a row differ only in their seed */
    nv_json *file;       /* the study file, or NULL */
    const char *description;

    /* Set by nv_sweep_validate. */
    uint64_t *input_hashes; /* by point, less the seeds: its options, its machine and its other files */
    uint64_t digest;        /* of the study and all of those */
} nv_sweep;

/* Whether a file is meant as a study, not as a topology. One that is not JSON counts as a study, so that
 * its syntax error is the first thing reported. */
bool nv_is_study_file(const char *path);

typedef struct {
    char *path;      /* of a study file, or NULL */
    uint32_t kind;   /* among nv_repeatable_commands, or NV_NONE to let the file and the options decide */
    nv_strings vary; /* each NAME=VALUES */
} nv_sweep_request;

/* `options` are for the points. They replace the file's, except that settings and faults add to them. Free
 * the sweep whatever the outcome. */
bool nv_sweep_plan(const nv_sweep_request *request, const nv_config *options, nv_sweep *sweep,
                   nv_error *error);
/* Once the axes are known: moves the seed last, and sets the counts. */
bool nv_sweep_count_points(nv_sweep *sweep, nv_error *error);
void nv_sweep_free(nv_sweep *sweep);

/* Adds the values of a list such as "a,b", "1..6" or "1e-9..1e-5:x10", meant for `key`: an option's key, a
 * parameter's path, or NULL for a variable. */
bool nv_sweep_add_values(const char *key, const char *list, nv_strings *values, nv_error *error);
/* The option type of such a list. Its field is an nv_strings. */
extern const nv_option_type nv_values_option;
/* Adds the values of one item of such a list, whose commas are its own. */
bool nv_sweep_add_item(const char *key, const char *item, nv_strings *values, nv_error *error);

const char *nv_sweep_value(const nv_sweep *sweep, uint32_t point, uint32_t axis);
/* "point 3 (nodes=4, seed=1)", for the caller to free. */
char *nv_sweep_point_name(const nv_sweep *sweep, uint32_t point);
/* A new configuration for the kind. */
cJSON *nv_sweep_point_config(const nv_sweep *sweep, uint32_t point);

/* A new "nvsim-sweep" document that says what the study is, with no results yet. */
cJSON *nv_sweep_json(const nv_sweep *sweep);

/* Whether the values given for this option add to those of the study file, as settings and faults do. */
bool nv_sweep_merges(const nv_option *option);

/* Validates every point, and takes the digest. */
bool nv_sweep_validate(nv_sweep *sweep, nv_progress progress, nv_error *error);

/* Whether a point's files still hold what they held when it was validated. */
bool nv_sweep_check_inputs(const nv_sweep *sweep, uint32_t point, nv_error *error);

#endif
