/* How a GPU generation runs NCCL: channels, launch and step delays, and the tuning model. */
#ifndef NV_HARDWARE_NCCL_H
#define NV_HARDWARE_NCCL_H

#include "hardware/param.h"

#include <stdbool.h>
#include <stdint.h>

/* What one protocol costs. */
typedef struct {
    int64_t setup_ps;   /* once, after the launch */
    int64_t step_ps;    /* from a step's last byte arriving until the receiver may use it */
    double channel_gbs; /* the data that one channel sends or copies in a second */
} nv_protocol_spec;

enum {
    NV_NODE_BANDS = 3 /* one node, two, and more */
};

/* What NCCL expects of the hardware. It sets channel counts and steers `auto`; no time comes from it. */
typedef struct {
    double link_share; /* of an NVLink's line rate */
    double ring_gbs;
    double ring_ll128_gbs;
    double ll_gbs[NV_NODE_BANDS];
    double tree_gbs[NV_NODE_BANDS];
    double tree_ll128_gbs[NV_NODE_BANDS];
    double nvls_gbs[NV_NODE_BANDS];
    double nvls_share;
    int64_t post_ps;
} nv_tuning_spec;

typedef struct {
    bool use_nvls, use_ll128, use_pxn, use_reads;
    uint32_t channels; /* 0 for as many as NCCL would find */
    uint32_t nvls_channels;

    int64_t launch_ps;
    nv_protocol_spec ll, ll128, simple;
    int64_t ring_pause_ps;
    double ring_copy_gbs;
    double third_access;
    uint64_t drift_bytes;
    double copy_overlap;
    double tree_share;
    uint64_t chain_slice_bytes;

    int64_t nvls_step_ps;
    int64_t nvls_head_ps;
    double nvls_channel_gbs;
    double nvls_tree_share;

    int64_t peer_setup_ps;
    int64_t peer_step_ps;
    int64_t peer_pause_ps;
    double peer_channel_gbs;

    int64_t proxy_ps;
    int64_t flush_ps;
    int64_t proxy_chunk_ps;

    nv_tuning_spec tuning;
} nv_nccl_spec;

/* The parameters of the group "nccl". Their help, in nccl.c, says what each field means. */
extern const nv_param_table nv_nccl_params;

#endif
