/* Settings, and the parameter values that they lead to.
 *
 * A device or link carries a chain: the settings that may concern it. Chains share their beginnings and are
 * numbered, so the values are worked out once for all the parts that have the same chain, as a record. */
#ifndef NV_TOPOLOGY_LOAD_SETTINGS_H
#define NV_TOPOLOGY_LOAD_SETTINGS_H

#include "hardware/catalog.h"
#include "topology/load/names.h"

/* How widely a setting applies. A narrower one beats a wider one. */
typedef enum {
    NV_REACH_LINKS,  /* link.ber */
    NV_REACH_GROUP,  /* nvlink.ber */
    NV_REACH_LABEL,  /* trunk.ber, leaf.latency */
    NV_REACH_ENTRY,  /* a key of an entry in "devices" or "links" */
    NV_REACH_TARGET, /* gpu0/link3.ber */
} nv_setting_reach;

typedef struct {
    nv_setting_reach reach;
    nv_group group; /* of NV_REACH_GROUP */
    char *subject, *name, *value;
    char *place;      /* for messages */
    uint32_t depth;   /* 0 for --set, 1 for the file named, and more for those that it uses; the least wins */
    char *retirement; /* the warning, if it names a retired parameter */
    bool matched;     /* the machine has something that it applies to */
} nv_setting;

/* Where one value came from: a setting, a preset's figure or, with neither, a rule. */
typedef struct {
    uint32_t setting;
    const nv_json *figure;
} nv_provenance;

/* The final values of all the parts that have one group, label and chain. */
typedef struct {
    nv_group group;
    uint32_t label;
    const char *preset;
    uint32_t preset_setting; /* that chose the preset, or NV_NONE */
    nv_group_values values;
    nv_provenance *from;           /* for each parameter of the group's table */
    const nv_link_spec *link_spec; /* that of the first record with the same values */
} nv_record;

typedef struct {
    uint32_t earlier; /* NV_NONE at the beginning */
    uint32_t setting;
} nv_setting_chain;

typedef struct {
    nv_catalog *catalog;
    nv_names names;
    NV_ARRAY(nv_setting) items;
    NV_ARRAY(nv_setting_chain) chains;
    NV_ARRAY(nv_record *) records;
    NV_ARRAY(const nv_link_spec *) link_specs;                         /* each different one, once */
    nv_interner setting_keys, chain_keys, record_keys, link_spec_keys; /* numbered as the four arrays */
    nv_text key;                                                       /* scratch */
} nv_settings;

void nv_settings_free(nv_settings *settings);

/* The number of a setting, added if it is new, or NV_NONE past the limit, which ends the load. `path` is
 * "SUBJECT.NAME", or the bare key of an entry. `json` is NULL for --set. */
uint32_t nv_settings_add(nv_settings *settings, const char *path, const char *value, uint32_t depth,
                         const nv_json *json, nv_error *error);

/* The chain that has `setting` after `chain`. */
uint32_t nv_settings_chain(nv_settings *settings, uint32_t chain, uint32_t setting);

/* Checks every setting's subject, name and value, once all labels are known. */
bool nv_settings_check(const nv_settings *settings, nv_error *error);

typedef struct {
    nv_group group;
    uint32_t chain;
    uint32_t label;     /* or NV_NONE */
    const char *preset; /* to use unless a setting names one; NULL for the usual one */
    int64_t switch_ps;  /* for a link, as in nv_link_complete */
    double limit_gbs;   /* for a link's spec */
} nv_record_request;

/* The number of the record for `request`, made if it is new. `work` grows by the cost. NV_NONE on failure,
 * after which `settings` can only be freed. */
uint32_t nv_settings_resolve(nv_settings *settings, const nv_record_request *request, uint64_t *work,
                             nv_error *error);

#endif
