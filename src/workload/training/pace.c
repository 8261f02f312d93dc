/* Turns a job's rate, or its GPU's peaks, into the time of each kind of compute. */
#include "workload/training/pace.h"

#include "workload/training/memory.h"

const char *const nv_cost_names[] = {"matrices", "attention", "activations", "memory", "optimizer"};

/* Assumed: the share of the memory's peak rate at which long arrays stream. */
#define STREAMING_EFFICIENCY 0.8

static const nv_gpu_pace *slowest_gpu(const nv_topology *topology, const nv_job *job)
{
    const nv_gpu_pace *slowest = &nv_device_at(topology, job->gpus.items[0]).spec->pace;
    for (uint32_t i = 1; i < job->gpus.count; i++) {
        const nv_gpu_pace *gpu = &nv_device_at(topology, job->gpus.items[i]).spec->pace;
        if (gpu->peak_tflops < slowest->peak_tflops)
            slowest = gpu;
    }
    return slowest;
}

/* At 1 TFLOP/s an operation takes a picosecond, and at 1 GB/s a byte takes 1,000. */
nv_pace nv_job_pace(const nv_topology *topology, const nv_job *job)
{
    const nv_model *model = &job->model;
    const nv_gpu_pace *gpu = slowest_gpu(topology, job);
    /* With fp8, only the products with weights run at that rate. fp32 runs as TF32, at half the 16-bit rate.
     */
    double value_bytes = NV_MAX(nv_dtype_bytes(model->dtype), 2);
    double speed_up =
        model->dtype == NV_DTYPE_FP8 && gpu->fp8_tflops > 0 ? gpu->fp8_tflops / gpu->peak_tflops : 1;
    nv_pace pace = {.value_bytes = value_bytes,
                    .peak_tflops = job->peak_tflops > 0 ? job->peak_tflops
                                                        : gpu->peak_tflops * speed_up * 2 / value_bytes};
    if (job->sustained_tflops > 0) {
        pace.unit_ps[NV_COST_MATRICES] = pace.unit_ps[NV_COST_ATTENTION] = 1 / job->sustained_tflops;
        return pace;
    }
    /* A causal mask spares half of attention, except for the newest token. */
    double attended = model->phase == NV_PHASE_DECODE ? 1 : 0.5, byte_ps = 1000 / gpu->memory_gbs;
    double update_bytes =
        2 * NV_OPTIMIZER_BYTES + nv_dtype_bytes(model->gradient_dtype) + nv_dtype_bytes(model->dtype);
    pace.unit_ps[NV_COST_MATRICES] = 1 / (pace.peak_tflops * gpu->matrix_efficiency);
    pace.unit_ps[NV_COST_ATTENTION] = attended * speed_up / (pace.peak_tflops * gpu->attention_efficiency);
    /* Each value is written and read. */
    pace.unit_ps[NV_COST_ACTIVATIONS] = 2 * value_bytes * byte_ps / gpu->activation_efficiency;
    pace.unit_ps[NV_COST_MEMORY] = byte_ps / STREAMING_EFFICIENCY;
    pace.unit_ps[NV_COST_OPTIMIZER] = update_bytes * byte_ps / STREAMING_EFFICIENCY;
    return pace;
}
