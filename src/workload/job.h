/* A job file: a transformer and how it is spread over the GPUs, or a plain list of operations. */
#ifndef NV_WORKLOAD_JOB_H
#define NV_WORKLOAD_JOB_H

#include "topology/topology.h"
#include "workload/graph.h"

typedef enum {
    NV_DTYPE_FP8,
    NV_DTYPE_FP16,
    NV_DTYPE_BF16,
    NV_DTYPE_FP32
} nv_dtype;

typedef struct {
    uint32_t layers, hidden, ffn_hidden, sequence;
    uint32_t heads;      /* 0 if not given */
    uint32_t vocabulary; /* 0 leaves out the embedding and the output layer */
    bool gated_ffn;      /* three matrices instead of two */
    uint32_t experts;    /* per layer; 1 in a dense model */
    uint32_t experts_per_token;
    double expert_skew;
    uint32_t batch, micro_batch; /* in sequences */
    nv_dtype dtype, gradient_dtype;
} nv_model;

/* The ways a job is split. Expert parallelism is carved out of data parallelism. */
typedef enum {
    NV_AXIS_TENSOR,
    NV_AXIS_EXPERT,
    NV_AXIS_DATA,
    NV_AXIS_PIPELINE,
    NV_AXIS_COUNT,
} nv_job_axis;

typedef struct {
    uint32_t tensor, pipeline, data, expert;
} nv_layout;

typedef enum {
    NV_CHECKPOINT_NVME,    /* a drive in the GPU's own node */
    NV_CHECKPOINT_STORAGE, /* a server across the network */
    NV_CHECKPOINT_NONE,
} nv_checkpoint_target;

typedef struct {
    nv_checkpoint_target target;
    uint64_t size_bytes; /* of the whole job; 0 for its weights and optimizer state */
    bool overlap;        /* written during the step, instead of after it */
} nv_checkpoint;

/* A job as it applies to one machine. It owns everything that it points to. */
typedef struct {
    char *name;
    char *path;

    /* A job that lists its operations has these two, and nothing below them. */
    nv_job_graph graph;
    nv_strings operation_names; /* by operation */

    nv_model model;
    nv_layout layout; /* data is 0 to fill the machine */
    bool sequence_parallel, recompute, shard_optimizer, overlap_gradients;
    uint64_t bucket_bytes;
    nv_algo algo;
    nv_proto proto;
    nv_job_axis order[NV_AXIS_COUNT]; /* neighbouring GPUs differ in the first */
    nv_indices gpus;                  /* the devices that it may use */
    double sustained_tflops;
    double peak_tflops;
    nv_checkpoint checkpoint;
} nv_job;

#define NV_JOB_SETTING_PREFIX "job."

/* `settings` are "job.PATH=VALUE", or NULL; they override the file. Free `job` whatever the outcome. */
bool nv_job_load(const char *path, const nv_strings *settings, const nv_topology *topology, nv_job *job,
                 nv_error *error);
void nv_job_free(nv_job *job);

static inline bool nv_job_lists_operations(const nv_job *job)
{
    return job->graph.operations.count > 0;
}

#endif
