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

const char *const nv_transport_names[] = {"verbs", "efa", "slingshot", "tcpxo", "socket", NULL};

static const nv_param params[] = {
    PARAM("version", NV_PARAM_RELEASE, version, 0, 0, "the release of NCCL, from 2.18 to 2.30"),
    {"transport", NV_PARAM_CHOICE, offsetof(nv_nccl_spec, transport), 0, 0,
     "the software that drives the NICs, which presets proxy* and net_*", nv_transport_names},
    FLAG("ideal", ideal, "no software costs or channel limits: what the fabric alone allows"),

    FLAG("nvls", use_nvls, "let NVSwitches reduce and multicast where they can (NCCL_NVLS_ENABLE)"),
    FLAG("ll128", use_ll128, "the GPUs can run the LL128 protocol"),
    FLAG("pxn", use_pxn, "all-to-all crosses NVLink first, to leave on the destination's rail"),
    FLAG("reads", use_reads, "Simple pulls data over NVLink with reads, instead of pushing it"),
    PARAM("reads_per_request", NV_PARAM_NUMBER, reads_per_request, 1, 1000,
          "empirical: so many such reads cost one request more than writes do"),
    PARAM("channels", NV_PARAM_COUNT, channels, 0, 64,
          "thread blocks per GPU; 0 for as many as NCCL would use"),
    PARAM("nvls_channels", NV_PARAM_COUNT, nvls_channels, 0, 64,
          "thread blocks per GPU for NVLS; 0 for as many as NCCL would use"),

    DELAY("launch", launch_ps, "to start a kernel and end it"),
    DELAY("graph_launch", graph_launch_ps, "to start and end a bare kernel from a CUDA graph"),
    DELAY("prologue", prologue_ps, "added to graph_launch while NCCL's usual kernels load their channels"),
    DELAY("barrier", barrier_ps, "each of the two barriers of two_shot"),
    RATE("multimem_gbs", multimem_gbs, "of each GPU's input, what the NVSwitches read for two_shot"),
    DELAY("sentinel_reset", sentinel_reset_ps,
          "for one_shot without flags to clear the buffer of an earlier call"),
    DELAY("dispatch_setup", dispatch_setup_ps,
          "for gpu_initiated to sort its data, post it and signal the counts"),
    RATE("unpack_gbs", unpack_gbs, "data that gpu_initiated copies from its landing buffer to the output"),
    SHARE("sharp_share", sharp_share, "of a port's line rate, the share at which a network switch reduces"),
    DELAY("ll_step", ll.step_ps, "for a receiver to notice a step's LL flags"),
    RATE("ll_channel_gbs", ll.channel_gbs, "data that one channel sends or copies with LL"),
    DELAY("ll128_setup", ll128.setup_ps, "added to the launch with LL128"),
    DELAY("ll128_step", ll128.step_ps, "for a receiver to notice a step's LL128 flags"),
    RATE("ll128_channel_gbs", ll128.channel_gbs, "data that one channel sends or copies with LL128"),
    DELAY("simple_setup", simple.setup_ps, "added to the launch with Simple"),
    DELAY("simple_step", simple.step_ps, "the fence and counter update that follow a step's data"),
    RATE("simple_channel_gbs", simple.channel_gbs, "data that one channel sends or copies with Simple"),
    DELAY("ring_pause", ring_pause_ps, "empirical: a Simple ring's rest after each slice of the first loop"),
    RATE("ring_copy_gbs", ring_copy_gbs,
         "per channel, the copy that ends a Simple ring's loop, stragglers included"),
    PARAM("third_access", NV_PARAM_NUMBER, third_access, 0, 1,
          "empirical: the share by which a second source or destination lengthens that copy"),
    PARAM("drift_bytes", NV_PARAM_BYTES, drift_bytes, 0, 1e12,
          "empirical: what a channel copies that way before the channels have drifted apart"),
    PARAM("copy_overlap", NV_PARAM_NUMBER, copy_overlap, 0, 1,
          "empirical: of that copy, the share that is then hidden behind other channels' sends"),
    PARAM("tree_branch", NV_PARAM_NUMBER, tree_branch, 0, 2,
          "the share by which each further child lengthens a tree's step"),

    DELAY("nvls_step", nvls_step_ps, "to synchronise through the switch, before and after a reduction"),
    DELAY("nvls_head", nvls_head_ps, "to start copying one GPU's share to or from the multicast buffer"),
    RATE("nvls_channel_gbs", nvls_channel_gbs,
         "data that one channel copies to or from the multicast buffer"),
    SHARE("nvls_tree_share", nvls_tree_share, "of that rate, the share left when some warps serve a tree"),

    DELAY("peer_setup", peer_setup_ps,
          "added to the launch of sends and receives, per doubling of the peers"),
    DELAY("peer_step", peer_step_ps, "for a receive to notice a Simple chunk"),
    DELAY("peer_pause", peer_pause_ps, "empirical: the rest of an alltoall's links between two chunks"),
    RATE("peer_channel_gbs", peer_channel_gbs, "data that one channel sends, or receives, with Simple"),
    DELAY("peer_message", peer_message_ps, "the NIC's time for each chunk of a send, beyond its bytes"),

    DELAY("fence", fence_ps, "a channel's wait after each chunk of a send, and each step for the network"),
    DELAY("flush", flush_ps, "added to a network step with Simple, to flush it into GPU memory"),

    DELAY("proxy", proxy_ps, "the host threads that post a network step and see it complete"),
    DELAY("proxy_signal", proxy_signal_ps,
          "added with Simple, whose receiver waits for word from its host thread"),
    DELAY("proxy_chunk", proxy_chunk_ps, "a GPU's host thread's work for each message, one at a time"),
    DELAY("proxy_c2c", proxy_c2c_ps, "added to that work where the NIC reaches the GPU over C2C"),
    RATE("proxy_gbs", proxy_gbs, "the most that a GPU's host threads can pass to the network"),
    RATE("proxy_ll_gbs", proxy_ll_gbs,
         "the same with LL, which goes through host memory to have its flags read"),
    PARAM("net_overhead", NV_PARAM_NUMBER, net_overhead, 0, 1,
          "the transport's own headers and acknowledgements, as a share of the data"),
    FLAG("net_gpudirect", net_gpudirect,
         "the transport can reach GPU memory; otherwise data crosses host memory"),
    {"net_ll_from", NV_PARAM_CHOICE, offsetof(nv_nccl_spec, net_ll_from), 0, 0,
     "the first generation on whose hosts the transport keeps writes in order, as LL and LL128 need",
     nv_architecture_names},

    SHARE("tuning_link_share", tuning.link_share, "of an NVLink's rate, the share that NCCL plans on"),
    RATE("tuning_ring_ll128_gbs", tuning.ring_ll128_gbs, "the most that NCCL expects of one ring with LL128"),
    RATE("tuning_ll_gbs", tuning.ll_gbs[0], "the most that NCCL expects of LL in one node"),
    RATE("tuning_ll_2_gbs", tuning.ll_gbs[1], "the same across two nodes, unless their CPUs are AMD's"),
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
    DELAY("tuning_post", tuning.post_ps,
          "the least that NCCL expects of a ring's hop when it spans nodes; twice that on AMD"),
};

const nv_param_table nv_nccl_params = {params, NV_COUNT(params)};
