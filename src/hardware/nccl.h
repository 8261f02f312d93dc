/* How a GPU generation runs NCCL: channels, launch and step delays, and the tuning model. */
#ifndef NV_HARDWARE_NCCL_H
#define NV_HARDWARE_NCCL_H

#include "hardware/device.h"
#include "hardware/nccl_env.h"

#include <stdbool.h>
#include <stdint.h>

/* NCCL 2.MINOR.PATCH, to compare nv_nccl_spec.version with. */
#define NV_NCCL(minor, patch) NV_RELEASE(2, minor, patch)

typedef enum {
    NV_TRANSPORT_VERBS,
    NV_TRANSPORT_EFA,
    NV_TRANSPORT_SLINGSHOT,
    NV_TRANSPORT_TCPXO,
    NV_TRANSPORT_SOCKET,
} nv_transport;

/* In the enum's order, ending with NULL. */
extern const char *const nv_transport_names[];

/* What one protocol costs. */
typedef struct {
    int64_t setup_ps;   /* once, after the launch */
    int64_t step_ps;    /* from a step's last byte arriving until the receiver may use it */
    double channel_gbs; /* the data that one channel sends or copies in a second */
} nv_protocol_spec;

enum {
    NV_NODE_BANDS = 3 /* one node, two, and more */
};

/* What NCCL expects of the hardware. It steers `auto`, and `link_share` also sets channel counts. */
typedef struct {
    double link_share; /* of an NVLink's line rate */
    double ring_ll128_gbs;
    double ll_gbs[NV_NODE_BANDS];
    double tree_gbs[NV_NODE_BANDS];
    double tree_ll128_gbs[NV_NODE_BANDS];
    double nvls_gbs[NV_NODE_BANDS];
    double nvls_share;
    int64_t post_ps;
} nv_tuning_spec;

typedef struct {
    uint32_t version;
    nv_transport transport;
    bool ideal;
    nv_env env; /* owned by the topology */

    bool use_nvls, use_ll128, use_pxn, use_reads;
    double reads_per_request;
    uint32_t channels; /* 0 for as many as NCCL would find */
    uint32_t nvls_channels;

    int64_t launch_ps;
    nv_protocol_spec ll, ll128, simple;
    int64_t ring_pause_ps;
    double ring_copy_gbs;
    double third_access;
    uint64_t drift_bytes;
    double copy_overlap;
    double tree_branch;

    int64_t nvls_step_ps;
    int64_t nvls_head_ps;
    double nvls_channel_gbs;
    double nvls_tree_share;

    int64_t peer_setup_ps;
    int64_t peer_step_ps;
    int64_t peer_pause_ps;
    double peer_channel_gbs;
    int64_t peer_message_ps;

    int64_t fence_ps;
    int64_t flush_ps;

    /* These come from the transport's preset. */
    int64_t proxy_ps, proxy_signal_ps;
    int64_t proxy_chunk_ps, proxy_c2c_ps;
    double proxy_gbs, proxy_ll_gbs;
    double net_overhead;
    nv_architecture net_ll_from;
    bool net_gpudirect;

    int64_t graph_launch_ps, prologue_ps;
    int64_t barrier_ps, sentinel_reset_ps;
    int64_t dispatch_setup_ps;
    double multimem_gbs, unpack_gbs;
    double sharp_share;

    nv_tuning_spec tuning;
} nv_nccl_spec;

/* The parameters of the group "nccl". Their help, in nccl.c, says what each field means. */
extern const nv_param_table nv_nccl_params;

#endif
