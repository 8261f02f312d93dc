/* One host, or the hosts of one NVLink domain, as a file describes it: what the readers of import.h fill in
 * and the writer turns into JSON. */
#ifndef NV_TOPOLOGY_IMPORT_HOST_H
#define NV_TOPOLOGY_IMPORT_HOST_H

#include "base/limits.h"
#include "base/text/text.h"
#include "hardware/device.h"
#include "topology/import/import.h"

enum {
    NV_IMPORT_MAX_NVLINKS = 72, /* of one GPU */
};

/* A kind of GPU that a file can be recognised by. */
typedef struct {
    const char *name;  /* for --gpu */
    const char *model; /* the hardware model that it is simulated as */
    uint32_t pcie_generation;
    bool c2c;               /* joins it to its CPU, instead of PCIe */
    uint32_t sm;            /* compute capability: 90 for 9.0 */
    uint32_t device_ids[3]; /* PCI */
    const char *boards[2];  /* shipped machines that carry it, smallest first; none for a plug-in card */
    uint32_t nvlink_generation, nvlinks;
} nv_card;

typedef struct {
    nv_device_kind kind;                  /* NV_DEVICE_KIND_COUNT if it is left out */
    uint32_t parent;                      /* the CPU or PCIe switch above it, or NV_NONE */
    uint32_t pcie_generation, pcie_lanes; /* of the link to its parent; 0 if unsaid */
    char label[40];                       /* the file's name for it */
    double nic_gbps;                      /* 0 if unsaid */
    double c2c_gbs;                       /* of a GPU's link to its CPU; 0 if unsaid */
    bool no_rdma;                         /* the file says that this GPU or NIC has no GPUDirect RDMA */
    uint32_t node;                        /* the host that it is in, or NV_NONE for an NVSwitch */
    uint32_t numa;                        /* of a CPU: its NUMA node, or any number that rises with that */
} nv_host_part;

typedef struct {
    uint32_t ends[2]; /* parts */
    uint32_t count;
} nv_host_nvlinks;

typedef struct {
    const char *name; /* of the file */
    NV_ARRAY(nv_host_part) parts;
    nv_indices gpus; /* parts, by GPU number */
    NV_ARRAY(nv_host_nvlinks) nvlinks;
    NV_ARRAY(nv_card) cards; /* all that are known */
    const nv_card *card;     /* as given; otherwise NULL until the reader has worked it out */
    nv_strings assumptions;  /* sentences about what the file left open */
    uint32_t node_count;
    const char *socket;     /* the generation of link that goes with the CPUs that the file names, or NULL */
    uint32_t cluster_nodes; /* 0 unless the host is copied into a cluster */
    const char *network_kind, *network; /* of the cluster: "infiniband" and "ndr" */
} nv_host;

/* Loops over the parts of one kind. */
#define NV_EACH_PART(part, host, wanted)                                                                     \
    for (nv_host_part * (part) = (host)->parts.items; (part) < (host)->parts.items + (host)->parts.count;    \
         (part)++)                                                                                           \
        if ((part)->kind != (wanted)) {                                                                      \
        } else

static inline void nv_host_drop(nv_host_part *part)
{
    *part = (nv_host_part){.kind = NV_DEVICE_KIND_COUNT, .parent = NV_NONE};
}

/* Each reader fills `host` from a file, and settles its card and NVLinks. `start` is where in `text` the XML
 * begins. */
bool nv_host_read_matrix(nv_host *host, const char *text, nv_error *error);
bool nv_host_read_xml(nv_host *host, const char *text, const char *start, nv_error *error);

/* Leaves out the NICs that the options do not list or, in a cluster, that NCCL would not use. */
bool nv_host_choose_nics(nv_host *host, const nv_import_options *options, nv_error *error);
/* Settles the cluster's network, or refuses hosts that cannot be wired alike. */
bool nv_host_plan_cluster(nv_host *host, const nv_import_options *options, nv_error *error);

/* States the defaults that the file will get for what no reader found. */
void nv_host_assume_the_rest(nv_host *host);
/* Adds "8 h100, 4 NVSwitches, ...". */
void nv_host_summarise(const nv_host *host, nv_text *text);
/* Adds the topology file. */
void nv_host_write(const nv_host *host, const char *machine_name, nv_text *json);

/* Returns the new part. */
uint32_t nv_host_add(nv_host *host, nv_device_kind kind, uint32_t parent, const char *label);
uint32_t nv_host_count(const nv_host *host, nv_device_kind kind);
#define NV_ASSUME(host, ...) nv_strings_format_once(&(host)->assumptions, __VA_ARGS__)
/* Adds to the links between two parts. */
void nv_host_link(nv_host *host, uint32_t part, uint32_t other, uint32_t count);

/* Files show NUMA nodes, of which a socket may have four. Where an x86 host has more than two, this makes two
 * CPUs of them, by the halves of 0 to `last_numa`. */
void nv_host_join_sockets(nv_host *host, uint32_t last_numa);

/* Wires the GPUs to NVSwitches as on the card's standard board, GPU number g with `totals[g]` links. */
bool nv_host_wire_switches(nv_host *host, const uint32_t *totals, nv_error *error);
/* For a file that says nothing of NVLink: the whole wiring of the card's standard board, if it has one. */
bool nv_host_wire_standard(nv_host *host, nv_error *error);

/* Fills host->cards, taking each one's NVLinks from the hardware presets. Call it before any reader. */
bool nv_host_load_cards(nv_host *host, nv_error *error);

/* From a name such as "h100", "A100-SXM4-80GB" or "NVIDIA H100 PCIe", or NULL. */
const nv_card *nv_host_card_named(const nv_host *host, const char *name);
/* Sets host->card from the value of --gpu, or fails with a list of the cards. */
bool nv_host_set_card(nv_host *host, const char *name, nv_error *error);

/* Sets host->card to the first card that `fits`, provided that all those that fit have the same NVLinks and
 * PCIe. Otherwise it asks for --gpu. `clue` says what the file shows: "NV12 between all GPUs". */
bool nv_host_choose_card(nv_host *host, bool (*fits)(const nv_card *card, const void *self), const void *self,
                         const char *clue, nv_error *error);

#endif
