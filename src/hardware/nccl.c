/* The table of parameters of the group "nccl". */
#include "hardware/nccl.h"

#include "base/clock.h"
#include "base/memory.h"

#define PARAM(name, type, field, min, max, help)                                                             \
    {                                                                                                        \
        name, type, offsetof(nv_nccl_spec, field), min, max, help, NULL                                      \
    }
#define FLAG(name, field, help) PARAM(name, NV_PARAM_FLAG, field, 0, 1, help)
#define DELAY(name, field, help) PARAM(name, NV_PARAM_TIME, field, 0, (double)NV_SECOND, help)
#define RATE(name, field, help) PARAM(name, NV_PARAM_GBS, field, 0.01, 1e6, help)
#define SHARE(name, field, help) PARAM(name, NV_PARAM_NUMBER, field, 0.01, 1, help)

static const nv_param params[] = {
    FLAG("nvls", use_nvls, "let NVSwitches reduce and multicast where they can (NCCL_NVLS_ENABLE)"),
    FLAG("ll128", use_ll128, "the GPUs can run the LL128 protocol"),
    FLAG("pxn", use_pxn, "all-to-all crosses NVLink first, to leave on the destination's rail"),
    FLAG("reads", use_reads, "Simple pulls data over NVLink with reads, instead of pushing it"),
    PARAM("channels", NV_PARAM_COUNT, channels, 0, 64,
          "thread blocks per GPU; 0 for as many as NCCL would use"),
    PARAM("nvls_channels", NV_PARAM_COUNT, nvls_channels, 1, 64, "thread blocks per GPU for NVLS"),

    DELAY("launch", launch_ps, "to start a kernel and end it"),
    DELAY("ll_step", ll.step_ps, "for a receiver to notice a step's LL flags"),
    RATE("ll_channel_gbs", ll.channel_gbs, "data that one channel sends or copies with LL"),
    DELAY("ll128_setup", ll128.setup_ps, "added to the launch with LL128"),
    DELAY("ll128_step", ll128.step_ps, "for a receiver to notice a step's LL128 flags"),
    RATE("ll128_channel_gbs", ll128.channel_gbs, "data that one channel sends or copies with LL128"),
    DELAY("simple_setup", simple.setup_ps, "added to the launch with Simple"),
    DELAY("simple_step", simple.step_ps, "the fence and counter update that follow a step's data"),
    RATE("simple_channel_gbs", simple.channel_gbs, "data that one channel sends or copies with Simple"),
    DELAY("ring_pause", ring_pause_ps,
          "a Simple ring's wait for its fence after each slice of the first loop"),
    RATE("ring_copy_gbs", ring_copy_gbs,
         "per channel, the copy that ends a Simple ring's loop, stragglers included"),
    PARAM("third_access", NV_PARAM_NUMBER, third_access, 0, 1,
          "the share by which a second source or destination lengthens that copy"),
    PARAM("drift_bytes", NV_PARAM_BYTES, drift_bytes, 0, 1e12,
          "what a channel copies that way before the channels have drifted apart"),
    PARAM("copy_overlap", NV_PARAM_NUMBER, copy_overlap, 0, 1,
          "of that copy, the share that is then hidden behind other channels' sends"),
    SHARE("tree_share", tree_share, "of a channel's rate, the share that each direction of a tree gets"),
    PARAM("chain_slice", NV_PARAM_BYTES, chain_slice_bytes, 4096, 524288,
          "what one channel forwards at a time in broadcast and reduce"),

    DELAY("nvls_step", nvls_step_ps, "to synchronise through the switch, before and after a reduction"),
    DELAY("nvls_head", nvls_head_ps, "to start copying one GPU's share to or from the multicast buffer"),
    RATE("nvls_channel_gbs", nvls_channel_gbs,
         "data that one channel copies to or from the multicast buffer"),
    SHARE("nvls_tree_share", nvls_tree_share, "of that rate, the share left when some warps serve a tree"),

    DELAY("peer_setup", peer_setup_ps,
          "added to the launch of sends and receives, per doubling of the peers"),
    DELAY("peer_step", peer_step_ps, "for a receive to notice a Simple chunk"),
    DELAY("peer_pause", peer_pause_ps, "a send's wait for its fence, between two chunks"),
    RATE("peer_channel_gbs", peer_channel_gbs, "data that one channel sends, or receives, with Simple"),

    DELAY("proxy", proxy_ps, "the host threads that post a network step and see it complete"),
    DELAY("flush", flush_ps, "added to a network step with Simple, to flush it into GPU memory"),
    DELAY("proxy_chunk", proxy_chunk_ps,
          "the host thread's work for each chunk of a send, one chunk at a time"),

    SHARE("tuning_link_share", tuning.link_share, "of an NVLink's rate, the share that NCCL plans on"),
    RATE("tuning_ring_gbs", tuning.ring_gbs, "the rate that NCCL plans for one ring on NVLink"),
    RATE("tuning_ring_ll128_gbs", tuning.ring_ll128_gbs, "the most that NCCL expects of one ring with LL128"),
    RATE("tuning_ll_gbs", tuning.ll_gbs[0], "the most that NCCL expects of LL in one node"),
    RATE("tuning_ll_2_gbs", tuning.ll_gbs[1], "the same across two nodes"),
    RATE("tuning_ll_n_gbs", tuning.ll_gbs[2], "the same across more"),
    RATE("tuning_tree_gbs", tuning.tree_gbs[0], "the most that NCCL expects of one tree in one node"),
    RATE("tuning_tree_2_gbs", tuning.tree_gbs[1], "the same across two nodes"),
    RATE("tuning_tree_n_gbs", tuning.tree_gbs[2], "the same across more"),
    RATE("tuning_tree_ll128_gbs", tuning.tree_ll128_gbs[0],
         "the most that NCCL expects of one tree with LL128 in one node"),
    RATE("tuning_tree_ll128_2_gbs", tuning.tree_ll128_gbs[1], "the same across two nodes"),
    RATE("tuning_tree_ll128_n_gbs", tuning.tree_ll128_gbs[2], "the same across more"),
    RATE("tuning_nvls_gbs", tuning.nvls_gbs[0], "the most that NCCL expects of one GPU's share of NVLS"),
    RATE("tuning_nvls_2_gbs", tuning.nvls_gbs[1], "the same with a tree across two nodes"),
    RATE("tuning_nvls_n_gbs", tuning.nvls_gbs[2], "the same across more"),
    SHARE("tuning_nvls_share", tuning.nvls_share, "of NVLS's ideal rate, the share that NCCL expects"),
    DELAY("tuning_post", tuning.post_ps, "the least that NCCL expects of a ring's hop when it spans nodes"),
};

const nv_param_table nv_nccl_params = {params, NV_COUNT(params)};
