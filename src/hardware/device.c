/* The table of device parameters, and which kinds of device have each. */
#include "hardware/device.h"

#include "base/clock.h"

#define AT(field) offsetof(nv_device_spec, field)

const char *const nv_device_kind_names[] = {
    "gpu", "nvswitch", "cpu", "host_memory", "pcie_switch", "nic", "net_switch", "storage", NULL,
};

const char *const nv_architecture_names[] = {"pascal", "volta",     "ampere", "ada",
                                             "hopper", "blackwell", "rubin",  NULL};

static const char *const queueing_names[] = {"output", "input_fifo", "voq", NULL};
static const char *const vendor_names[] = {"intel", "amd", "arm", NULL};

static const nv_param params[] = {
    {"ports", NV_PARAM_COUNT, AT(ports), 0, 1000000, "NVLink or network ports", NULL},
    {"latency", NV_PARAM_TIME, AT(latency_ps), 0, NV_SECOND, "time to enter, leave or cross the device",
     NULL},
    {"memory_gb", NV_PARAM_NUMBER, AT(memory_gb), 0, 1e12, "capacity in GB", NULL},
    {"sharp", NV_PARAM_FLAG, AT(sharp), 0, 1, "takes part in in-switch reduction and multicast", NULL},
    {"reduce_gbs", NV_PARAM_GBS, AT(reduce_gbs), 0.001, 1e9, "operands that one chip adds in a second", NULL},
    {"queueing", NV_PARAM_CHOICE, AT(queueing), 0, 0, "where packets wait in the switch", queueing_names},
    {"speedup", NV_PARAM_NUMBER, AT(speedup), 1, 1024, "input queues: the crossbar's rate over a link's",
     NULL},
    {"islip_iterations", NV_PARAM_COUNT, AT(islip_iterations), 1, 16,
     "input queues: rounds of matching in a time slot", NULL},
    {"forwards", NV_PARAM_FLAG, AT(forwards), 0, 1,
     "on a mesh, passes packets on over all equal paths; otherwise software relays by one", NULL},
    {"architecture", NV_PARAM_CHOICE, AT(architecture), 0, 0, "chooses the NCCL and reliability presets",
     nv_architecture_names},
    {"nvlink_generation", NV_PARAM_COUNT, AT(nvlink_generation), 1, 6,
     "generation of its NVLinks, unless nvlink.generation is set", NULL},
    {"peak_tflops", NV_PARAM_NUMBER, AT(pace.peak_tflops), 0.001, 1e9, "dense 16-bit matrix rate", NULL},
    {"fp8_tflops", NV_PARAM_NUMBER, AT(pace.fp8_tflops), 0, 1e9, "dense 8-bit matrix rate; 0 if it has none",
     NULL},
    {"memory_gbs", NV_PARAM_GBS, AT(pace.memory_gbs), 0.001, 1e9, "peak rate of its own memory", NULL},
    {"matrix_efficiency", NV_PARAM_NUMBER, AT(pace.matrix_efficiency), 0.001, 1,
     "share of the peak that the largest matrix products reach", NULL},
    {"attention_efficiency", NV_PARAM_NUMBER, AT(pace.attention_efficiency), 0.001, 1,
     "share of the 16-bit peak that attention reaches", NULL},
    {"activation_efficiency", NV_PARAM_NUMBER, AT(pace.activation_efficiency), 0.001, 1,
     "share of the memory rate at which activations move", NULL},
    {"slow_bridge", NV_PARAM_FLAG, AT(slow_bridge), 0, 1, "its NVLinks default to the generation 3_bridge",
     NULL},
    {"gpudirect", NV_PARAM_FLAG, AT(gpudirect), 0, 1, "takes part in peer-to-peer and RDMA over PCIe", NULL},
    {"copy_start", NV_PARAM_TIME, AT(copy_start_ps), 0, NV_SECOND, "to start a copy and see it end", NULL},
    {"hca", NV_PARAM_NAME, AT(hca), 0, 0,
     "its name in NCCL_IB_HCA; auto for mlx5_0, mlx5_1 and so on in each node", NULL},
    {"speed_gbps", NV_PARAM_GBPS, AT(speed_gbps), 0, 1e6,
     "the most that it runs a network link at; 0 for the link's own rate", NULL},
    {"vendor", NV_PARAM_CHOICE, AT(vendor), 0, 0, "NCCL's choices depend on it", vendor_names},
    {"root_complex_gbs", NV_PARAM_GBS, AT(root_complex_gbs), 0, 1e6,
     "what its devices write to and read from its memory, in all; 0 for no limit", NULL},
};

const nv_param_table nv_device_params = {params, NV_COUNT(params)};

const char *nv_device_kind_name(nv_device_kind kind)
{
    return nv_device_kind_names[kind];
}

bool nv_device_has_param(nv_device_kind kind, const nv_param *param)
{
    bool has_nvlinks = kind == NV_DEVICE_GPU || kind == NV_DEVICE_NVSWITCH;
    switch (param->offset) {
    case AT(ports):
        return has_nvlinks || kind == NV_DEVICE_NIC || kind == NV_DEVICE_NET_SWITCH;
    case AT(gpudirect):
        return kind == NV_DEVICE_GPU || kind == NV_DEVICE_NIC;
    case AT(vendor):
    case AT(root_complex_gbs):
        return kind == NV_DEVICE_CPU;
    case AT(hca):
    case AT(speed_gbps):
        return kind == NV_DEVICE_NIC;
    case AT(memory_gb):
        return kind == NV_DEVICE_GPU || kind == NV_DEVICE_MEMORY || kind == NV_DEVICE_STORAGE;
    case AT(sharp):
        return has_nvlinks || kind == NV_DEVICE_NET_SWITCH;
    case AT(queueing):
    case AT(speedup):
    case AT(islip_iterations):
        return kind == NV_DEVICE_NVSWITCH || kind == NV_DEVICE_NET_SWITCH;
    case AT(reduce_gbs):
        return kind == NV_DEVICE_NVSWITCH;
    case AT(pace.peak_tflops):
    case AT(pace.fp8_tflops):
    case AT(pace.memory_gbs):
    case AT(pace.matrix_efficiency):
    case AT(pace.attention_efficiency):
    case AT(pace.activation_efficiency):
    case AT(slow_bridge):
    case AT(copy_start_ps):
    case AT(forwards):
    case AT(architecture):
    case AT(nvlink_generation):
        return kind == NV_DEVICE_GPU;
    default:
        return true;
    }
}
