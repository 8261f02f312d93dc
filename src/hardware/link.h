/* What a link is, of any technology. Every field holds its final value: defaults that depend on other
 * fields (delay on medium and FEC, buffers on the round trip) are worked out when a topology is loaded. */
#ifndef NV_HARDWARE_LINK_H
#define NV_HARDWARE_LINK_H

#include "hardware/fec.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    NV_LINK_NVLINK,
    NV_LINK_C2C,
    NV_LINK_PCIE,
    NV_LINK_SOCKET, /* between CPUs */
    NV_LINK_MEMORY, /* from a CPU to its memory, or from a drive to its flash */
    NV_LINK_INFINIBAND,
    NV_LINK_ETHERNET,
    NV_LINK_KIND_COUNT,
} nv_link_kind;

typedef enum {
    NV_NRZ,
    NV_PAM4
} nv_signalling;
typedef enum {
    NV_MEDIUM_BOARD,
    NV_MEDIUM_COPPER,
    NV_MEDIUM_OPTICS,
    NV_MEDIUM_CPO
} nv_medium;

/* The rules by which a device chooses among links that lead equally well to a destination. A row gives the
 * constant NV_ROUTING_NAME and the value of `KIND.routing`, and stands for network/routing/name.c. */
#define NV_ROUTING_RULES(ROW)                                                                                \
    ROW(ADAPTIVE, adaptive) /* each packet takes the next link that has credit */                            \
    ROW(STATIC, static)     /* by destination */                                                             \
    ROW(ECMP, ecmp)         /* by a hash of the connection */                                                \
    ROW(HASH, hash)         /* by address: equal shares, whatever the load */                                \
    ROW(DOR, dor)           /* one dimension of a grid after another */                                      \
    ROW(VALIANT, valiant)   /* by way of a random waypoint */                                                \
    ROW(UGAL, ugal)         /* as Valiant when the shortest way is congested */

#define NV_ROUTING_CONSTANT(NAME, name) NV_ROUTING_##NAME,
typedef enum {
    NV_ROUTING_RULES(NV_ROUTING_CONSTANT)
} nv_routing;

/* Which of the traffic classes that wait for a link goes next. */
typedef enum {
    NV_PRIORITY_NONE,   /* the packet that came first */
    NV_PRIORITY_STRICT, /* the lowest class */
    NV_PRIORITY_WEIGHTED,
} nv_priority;

/* ECN marking and the DCQCN rate control that answers it. */
typedef struct {
    bool enabled;
    uint64_t min_bytes, max_bytes; /* the queue depths between which marking rises */
    double max_probability;
    int64_t interval_ps; /* between two changes of a sender's rate */
} nv_ecn_spec;

typedef struct {
    nv_link_kind kind;
    char generation[16]; /* "4", "ndr" */

    uint32_t lanes;
    uint32_t spare_lanes;
    double lane_gbps; /* usable, with `default_fec` */
    nv_signalling signalling;
    double reverse_share; /* the rate from end 1 to end 0, as a share of that from 0 to 1 */
    bool half_duplex;     /* both directions draw on one rate */
    bool acs;             /* a device on this PCIe link reaches other devices only through its CPU */
    double
        limit_gbs; /* the most that the device at one end passes, whatever the lanes carry; 0 for no limit */

    uint64_t flit_bytes;        /* payloads are padded to whole flits */
    uint64_t max_payload_bytes; /* from a copy engine or NIC */
    double overhead_bytes;      /* per such packet */
    uint64_t sm_payload_bytes;  /* from a GPU's cores */
    double sm_overhead_bytes;
    double request_bytes; /* a read request */

    nv_medium medium;
    double length_m;
    uint32_t links_per_cable;
    int64_t delay_ps; /* one way: electronics, FEC and cable */
    double ber;       /* before FEC */
    nv_fec fec;
    nv_fec default_fec;
    uint32_t fec_interleave; /* codewords woven together; 1 for none */

    uint64_t buffer_bytes; /* credits per virtual channel; on Ethernet, the PFC threshold plus headroom */
    uint32_t virtual_channels;
    nv_routing routing;
    nv_priority priority;
    double priority_weight; /* each class gets this many times the share of the next */
    nv_ecn_spec ecn;

    bool arq; /* off: a CRC error goes straight to link recovery */
    bool plr; /* physical-layer retry asks for a bad codeword at once, without waiting for a time-out */
    uint64_t replay_bytes;
    int64_t ack_timeout_ps;
    uint32_t retry_limit; /* failures in a row of one packet that escalate to recovery */
} nv_link_spec;

/* One lane's bits a second on the line, parity included. */
static inline double nv_lane_line_gbps(const nv_link_spec *spec)
{
    return spec->lane_gbps / nv_fec_rate(spec->default_fec);
}

/* The rate left for packets on `lanes` lanes, with the FEC in use. */
static inline double nv_link_gbs(const nv_link_spec *spec, uint32_t lanes)
{
    double rate_gbs = lanes * spec->lane_gbps / 8 * (nv_fec_rate(spec->fec) / nv_fec_rate(spec->default_fec));
    return spec->limit_gbs > 0 && spec->limit_gbs < rate_gbs ? spec->limit_gbs : rate_gbs;
}

/* "nvlink", "pcie": also the group of the kind's parameters. */
const char *nv_link_kind_name(nv_link_kind kind);

/* Names in the enum's order, ending with NULL. */
extern const char *const nv_link_kind_names[];
extern const char *const nv_medium_names[];
extern const char *const nv_routing_names[];

#endif
