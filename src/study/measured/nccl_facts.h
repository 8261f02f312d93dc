/* What a log says of how NCCL ran: its own messages under NCCL_DEBUG=INFO, and its variables. */
#ifndef NV_STUDY_MEASURED_NCCL_FACTS_H
#define NV_STUDY_MEASURED_NCCL_FACTS_H

#include "base/text/text.h"

/* Signs of a fault, or of its absence. They are evidence for a diagnosis, and never change the machine that
 * a log is held to. */
typedef enum {
    NV_SIGN_NONE,
    NV_SIGN_GDR,      /* a connection uses GPUDirect RDMA */
    NV_SIGN_NO_GDR,   /* one receives without it, or a variable turns it off */
    NV_SIGN_P2P,      /* a connection is peer-to-peer */
    NV_SIGN_SHM,      /* one goes through host memory, or a variable turns peer-to-peer off */
    NV_SIGN_NET,      /* one goes over the network */
    NV_SIGN_RDMA,     /* the network is any but sockets */
    NV_SIGN_SOCKETS,  /* it is TCP */
    NV_SIGN_NO_NVLS,  /* the switches cannot multicast */
    NV_SIGN_HCA,      /* NCCL_IB_HCA */
    NV_SIGN_CHANNELS, /* the number of channels */
    NV_SIGN_COUNT,
} nv_nccl_sign;

/* The NICs that NCCL uses on a host: the fewest that any of its ranks lists. */
typedef struct {
    char *host; /* "" if the line does not say */
    nv_strings names;
    uint32_t line;
} nv_nic_list;

/* Empty when zeroed. */
typedef struct {
    uint32_t lines[NV_SIGN_COUNT]; /* where each sign is shown; 0 if nowhere */
    uint32_t channels;             /* the fewest that any rank has */
    NV_ARRAY(nv_nic_list) nic_lists;
    char hca[256];
    nv_strings
        settings; /* that repeat the run, one for each name: "nccl.version=2.21.5", "NCCL_ALGO=^NVLS" */
} nv_nccl_facts;

/* Takes in what follows "NCCL INFO" in a message from `host`. Variables that are of no use go by name into
 * `unused`. */
void nv_facts_read_message(nv_nccl_facts *facts, const char *host, const char *message, uint32_t line,
                           nv_strings *unused);
/* Takes in each NCCL_NAME=VALUE of a command line. */
void nv_facts_read_command(nv_nccl_facts *facts, const char *command, uint32_t line, nv_strings *unused);
/* Takes in NCCL's version, if the text states it. */
void nv_facts_read_version(nv_nccl_facts *facts, const char *text);

/* Whether a line says that a test crashed, hung or found wrong values. */
bool nv_line_shows_failure(const char *line);

/* Takes over "NAME=VALUE", in place of any earlier value. */
void nv_facts_set(nv_nccl_facts *facts, char *setting);
/* The value of a setting, or NULL. `name` ends with its "=". */
const char *nv_facts_get(const nv_nccl_facts *facts, const char *name);

/* The first of the longest lists of NICs, or NULL if there is none. */
const nv_nic_list *nv_facts_most_nics(const nv_nccl_facts *facts);

/* Whether a setting is a variable that steers NCCL, as against its version or the shape of the test. */
bool nv_facts_is_tuning(const char *setting);

nv_nccl_facts nv_facts_copy(const nv_nccl_facts *facts);
void nv_facts_free(nv_nccl_facts *facts);

#endif
