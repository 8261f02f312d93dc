/* The option table. One row parses, checks, documents, saves and completes an option, whether its value
 * comes from the command line, a study file, a saved result or the library. */
#ifndef NV_BASE_OPTION_OPTION_H
#define NV_BASE_OPTION_OPTION_H

#include "base/option/config.h"
#include "base/units.h"

typedef struct nv_option nv_option;

/* How a type cuts what was given into the texts that it parses. */
typedef enum {
    NV_TAKES_ONE,
    NV_TAKES_STRING,     /* one, which must be a string in JSON */
    NV_TAKES_EACH_VALUE, /* any number, which add up: a later value never replaces an earlier one */
    NV_TAKES_EACH_ITEM,  /* a list with commas, an item at a time */
    NV_TAKES_LIST,       /* a list with commas, whole */
} nv_option_form;

typedef struct {
    const char *name; /* for programs that list the options */
    size_t field_bytes;
    nv_option_form form;
    /* The field starts zeroed. The caller adds the option's name to the error. NULL stores nothing. */
    bool (*parse)(const nv_option *option, const char *text, void *field, nv_error *error);
    /* A new value that reads back as the same field. */
    cJSON *(*save)(const nv_option *option, const void *field);
    void (*release)(void *field); /* or NULL */
} nv_option_type;

/* The field that each type fills. */
extern const nv_option_type nv_flag_option;    /* bool */
extern const nv_option_type nv_text_option;    /* char *, or NULL */
extern const nv_option_type nv_texts_option;   /* nv_strings, one for each value */
extern const nv_option_type nv_list_option;    /* nv_strings, one for each item */
extern const nv_option_type nv_choice_option;  /* uint32_t or an enum: an index into `choices` */
extern const nv_option_type nv_count_option;   /* uint32_t from `min` to `max` */
extern const nv_option_type nv_whole_option;   /* uint64_t, up to NV_CONFIG_MAX_WHOLE */
extern const nv_option_type nv_number_option;  /* double from `min` to `max` */
extern const nv_option_type nv_share_option;   /* double, from "2%" or 0.02; at most 1 if `max` is set */
extern const nv_option_type nv_seconds_option; /* double from `min` to `max`; a default of "auto" is 0 */
extern const nv_option_type nv_output_option;  /* no field: a file that the row's `render` fills */

typedef enum {
    NV_SAVED_IF_CHANGED, /* from its default, so that a new option leaves older results as they were */
    NV_SAVED_ALWAYS,
    NV_SAVED_NEVER, /* another option records its effect, or it has none on the result */
} nv_option_saving;

struct nv_option {
    const char *key; /* "job_mtbf", which the command line spells --job-mtbf */
    char letter;
    const nv_option_type *type;
    size_t offset, field_bytes; /* in the command's struct; set with NV_FIELD */
    double min, max;            /* inclusive */
    const char *const *choices; /* ends with NULL; completion offers them, whatever the type */
    const char *by_default;     /* as it would be typed; without one, the field stays zero */
    const char *missing;        /* the error if it is absent; NULL if it may be */
    nv_option_saving saved;

    const char *value; /* what help calls its value ("FILE", "N"), or NULL for a flag */
    const char *help;  /* a phrase with no final stop; without one, the command line has no such flag */
    const char *hint;  /* follows an error in its value */
    bool operand;      /* the command line takes it by position, in the order of the rows */
    bool repeats;      /* on the command line its values collect; otherwise the last one counts */
    bool is_input;     /* it names a file that is read */

    const char *const *excludes; /* keys that may not be given with it; ends with NULL */
    /* Fails if the other options leave this one no effect. It is then refused, and is not saved. */
    bool (*applies)(const void *options, const nv_config *config, const char *key, nv_error *error);
    void (*render)(void *options, nv_text *file); /* of nv_output_option */
    const char *refusal; /* for another tool's option, which has no type: why it has no meaning here */
};

/* NV_FIELD(count, my_study, runs) makes a row fill my_study.runs as an nv_count_option. */
#define NV_FIELD(kind, owner, member)                                                                        \
    .type = &nv_##kind##_option, .offset = offsetof(owner, member),                                          \
    .field_bytes = sizeof(((owner *)0)->member)

typedef struct {
    const char *title;     /* its heading in help */
    const nv_option *rows; /* ends with {0} */
    bool unsaved;          /* they choose what is reported, so no result or study file holds them */
    /* Works out what follows from several options, once all are read; or NULL. */
    bool (*finish)(void *options, const nv_config *config, nv_error *error);
} nv_option_group;

/* A table is a list of groups that ends with NULL. In this loop over its rows, `break` ends only a group. */
typedef const nv_option_group *const *nv_option_table;
#define NV_EACH_OPTION(option, table)                                                                        \
    for (nv_option_table option##_group = (table); *option##_group; option##_group++)                        \
        for (const nv_option *(option) = (*option##_group)->rows; (option)->key; (option)++)

/* The first row with this key, in which '-' counts as '_'; or NULL. It never allocates. */
const nv_option *nv_option_find(nv_option_table table, const char *key);

/* Fills the zeroed struct `options` from `config` and the defaults. Keys that the table lacks are ignored.
 * Call nv_options_release whatever the outcome. */
bool nv_options_read(nv_option_table table, const nv_config *config, void *options, nv_error *error);
void nv_options_release(nv_option_table table, void *options);

/* A new configuration, in the order of the rows, that nv_options_read turns back into `options`. */
cJSON *nv_options_save(nv_option_table table, const void *options);

#endif
