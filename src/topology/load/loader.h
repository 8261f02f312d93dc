/* What the stages of a load share: expand.c reads the files into devices and links, wiring.c gives links
 * their ports, specs.c gives both their values, and load.c runs the stages. A stage also returns
 * false, with no error, if it has found an exception (copies.h). */
#ifndef NV_TOPOLOGY_LOAD_LOADER_H
#define NV_TOPOLOGY_LOAD_LOADER_H

#include "topology/load/scope.h"
#include "topology/load/settings.h"
#include "topology/load/sources.h"
#include "topology/parameters.h"

/* What a topology keeps of its load. */
struct nv_details {
    nv_settings settings;
    uint32_t *device_records, *link_records; /* of the stored parts */
    uint32_t machine_records[NV_GROUP_COUNT - NV_GROUP_NCCL];
    uint32_t *link_lists; /* the storage of every `stored_links` */
    nv_parameters variables;
};

static inline uint32_t nv_device_record(const nv_topology *topology, uint32_t device)
{
    return topology->details->device_records[nv_locate_device(&topology->parts, device).stored];
}

static inline uint32_t nv_link_record(const nv_topology *topology, uint32_t link)
{
    return topology->details->link_records[nv_locate_link(&topology->parts, link).stored];
}

/* A device or link before it has values. */
typedef struct {
    const nv_json *entry;
    uint32_t chain;
    uint32_t label;
    uint32_t link; /* its number, if it is one */
} nv_draft;

/* A setting with a target, such as gpu0/link3.ber, and the devices of the file that it stands in. */
typedef struct {
    uint32_t setting;
    uint32_t first_device, end_device;
} nv_targeted_setting;

/* Copies that cannot be part of a repeat. That shows only after they were left out, so the load starts again.
 */
typedef struct {
    nv_indices devices; /* of such copies */
    bool all;
} nv_exceptions;

typedef struct {
    nv_topology *topology;
    nv_settings *settings;
    nv_sources *sources;
    const nv_json *root;
    nv_exceptions known;                           /* from the passes before this one */
    nv_exceptions found;                           /* in this one, which is then void */
    NV_ARRAY(nv_draft) device_drafts, link_drafts; /* of the stored parts */
    nv_link_spec
        bare_specs[NV_LINK_KIND_COUNT]; /* until a link has its values, its spec holds only its kind */
    NV_ARRAY(nv_targeted_setting) targeted;
    uint32_t kind_counts[NV_DEVICE_KIND_COUNT];
    uint32_t unplaced_includes; /* uses of files so far that were given no "node" */
    uint64_t work;              /* steps so far; see nv_spend */
    nv_text scratch;
} nv_loader;

/* One use of a file, together with the files that it extends. */
typedef struct {
    nv_loader *loader;
    nv_scope scope;
    uint32_t chain;
    uint32_t depth; /* of the file whose entries are being read */
    uint32_t first_device, first_node;
} nv_instance;

/* Makes every device and link that the files describe, and records the files' settings and `settings`
 * (--set). */
bool nv_expand(nv_loader *loader, const nv_strings *settings, nv_error *error);

/* Records a member of the instance's file as a setting, adding `work` to the load's count of steps. NV_NONE
 * on failure. */
uint32_t nv_read_setting(nv_instance *instance, const nv_json *member, uint64_t work, nv_error *error);

/* Add what one entry of "devices" or "links" describes. */
bool nv_expand_devices(nv_instance *instance, const nv_json *entry, nv_error *error);
bool nv_expand_links(nv_instance *instance, const nv_json *entry, nv_error *error);

enum {
    NV_MAX_NAME_NUMBER = 999999999
};

/* Append to the machine, whose limits the caller has checked. */
void nv_loader_add_device(nv_loader *loader, nv_device device, nv_draft draft);
void nv_loader_add_link(nv_loader *loader, nv_link link, nv_draft draft);
/* Counts a device among its kind and the nodes, whether or not it is stored. */
void nv_loader_count_device(nv_loader *loader, nv_device device);

/* The kind that a link between such devices has unless its entry says otherwise. */
nv_link_kind nv_usual_link_kind(nv_device_kind a, nv_device_kind b);

/* Links whose ports are numbered together. */
static inline nv_link_kind nv_port_family(nv_link_kind kind)
{
    return kind == NV_LINK_ETHERNET ? NV_LINK_INFINIBAND : kind;
}

/* Gives each link end that has none the lowest free port, and each device its list of links. */
bool nv_assign_ports(nv_loader *loader, nv_error *error);
/* Resolves the settings into a spec for each device and link, and for the machine. Ports must be assigned. */
bool nv_assign_specs(nv_loader *loader, nv_error *error);
/* Drops the links that are not enabled, then checks port counts and that every GPU can be reached. */
bool nv_check_wiring(nv_loader *loader, nv_error *error);

/* Marks the settings that gave a record one of its values. */
void nv_record_mark_settings(const nv_record *record, bool *marks);

#endif
