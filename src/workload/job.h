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

typedef enum {
    NV_PHASE_PREFILL,
    NV_PHASE_DECODE, /* one more token for each sequence */
    NV_PHASE_TRAINING,
} nv_model_phase;

/* A transformer, and the batch that it works on. */
typedef struct {
    uint32_t layers, hidden;
    uint32_t vocabulary; /* 0 leaves out the embedding and the output layer */
    bool tied_embeddings;

    /* Each of these is 0 if not given. */
    uint32_t heads, kv_heads;
    uint32_t head_size, value_head_size;
    uint32_t query_rank, kv_rank; /* of latent attention */
    uint32_t rope_size;           /* the part of a head that is not in the latent */

    uint32_t ffn_hidden; /* of the feed-forward block, or of one expert */
    bool gated_ffn;      /* three matrices instead of two */
    uint32_t experts;    /* routed ones in a layer; 1 in a dense model */
    uint32_t experts_per_token, shared_experts;
    uint32_t expert_groups, groups_per_token; /* a token's experts are in that many of the groups */
    uint32_t dense_layers, dense_ffn_hidden;  /* the first layers have no experts */
    double expert_skew;

    nv_model_phase phase;
    uint32_t sequence, batch; /* tokens in a sequence; sequences in a step */
    nv_dtype dtype, gradient_dtype;
} nv_model;

/* The ways a job is split. Expert parallelism is carved out of data parallelism. */
typedef enum {
    NV_AXIS_TENSOR,
    NV_AXIS_CONTEXT,
    NV_AXIS_EXPERT,
    NV_AXIS_DATA,
    NV_AXIS_PIPELINE,
    NV_AXIS_COUNT,
} nv_job_axis;

/* Until it is resolved (training/layout.h), `data`, `micro_batch` and `bucket_bytes` may be 0 for automatic.
 */
typedef struct {
    uint32_t tensor, pipeline, data, expert, context, virtual_stages;
    uint32_t micro_batch; /* in sequences */
    uint64_t bucket_bytes;
} nv_layout;

#define NV_USUAL_BUCKET_BYTES (UINT64_C(128) << 20)

typedef enum {
    NV_SHARD_NONE,
    NV_SHARD_OPTIMIZER,
    NV_SHARD_FULL, /* weights and gradients too: FSDP */
} nv_sharding;

typedef enum {
    NV_RECOMPUTE_NONE,
    NV_RECOMPUTE_FULL,
    NV_RECOMPUTE_SELECTIVE, /* all but the products with weights */
} nv_recompute;

/* A token is sent once for each of its experts, or once for each NVLink domain that has any of them. */
typedef enum {
    NV_DISPATCH_EXPERT,
    NV_DISPATCH_NODE,
} nv_dispatch;

/* In the enum's order, without training, and NULL-terminated. */
extern const char *const nv_serving_phase_names[];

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
    nv_layout layout;
    nv_sharding sharding;
    nv_recompute recompute;
    nv_dispatch dispatch;
    bool sequence_parallel;
    bool overlap_tensor, overlap_expert, overlap_gradients, overlap_weights;
    nv_algo algo;
    nv_proto proto;
    nv_job_axis order[NV_AXIS_COUNT];     /* neighbouring GPUs differ in the first */
    nv_indices gpus;                      /* the devices that it may use */
    uint32_t gpus_per_domain;             /* already applied to `gpus` */
    nv_indices cache_gpus;                /* the devices that take a prefill's KV cache; none of `gpus` */
    double sustained_tflops, peak_tflops; /* 0 if not given */
    nv_checkpoint checkpoint;
    nv_strings warnings; /* of settings that have no effect */
} nv_job;

#define NV_JOB_SETTING_PREFIX "job."

/* Whether a setting is a job's, as "job.PATH=VALUE" is, and not a machine's. */
static inline bool nv_is_job_setting(const char *setting)
{
    return nv_after(setting, NV_JOB_SETTING_PREFIX) != NULL;
}

/* `settings` are "job.PATH=VALUE", or NULL; they override the file. Free `job` whatever the outcome. */
bool nv_job_load(const char *path, const nv_strings *settings, const nv_topology *topology, nv_job *job,
                 nv_error *error);
void nv_job_free(nv_job *job);

static inline bool nv_job_lists_operations(const nv_job *job)
{
    return job->graph.operations.count > 0;
}

#endif
