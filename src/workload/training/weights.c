/* The traffic among the copies of a stage's weights, all on one stream: gradients summed, weights gathered.
 */
#include "workload/training/builder.h"
#include "workload/training/memory.h"
#include "workload/training/placement.h"

#include <math.h>

static uint32_t add_collective(nv_step_builder *builder, nv_weights weights, nv_collective_kind kind,
                               double size_bytes)
{
    unsigned axes = NV_AXIS_BIT(NV_AXIS_DATA) | NV_AXIS_BIT(NV_AXIS_CONTEXT) |
                    (weights == NV_WEIGHTS_COMMON ? NV_AXIS_BIT(NV_AXIS_EXPERT) : 0);
    return nv_build_beside(builder, NV_STREAM_DATA, NV_WORK_DATA,
                           nv_build_group_wave(builder, axes, kind, size_bytes));
}

/* Without expert parallelism the experts have as many copies as the rest, and travel with it. */
static void add_pending(nv_step_builder *builder, nv_weights weights, double size_bytes)
{
    builder->stage->pending_bytes[builder->layout.expert > 1 ? weights : NV_WEIGHTS_COMMON] += size_bytes;
}

static void owe_weights(nv_step_builder *builder, nv_held_parameters held)
{
    add_pending(builder, NV_WEIGHTS_COMMON, held.common * nv_dtype_bytes(builder->model->dtype));
    add_pending(builder, NV_WEIGHTS_ROUTED, held.routed * nv_dtype_bytes(builder->model->dtype));
}

/* Sends what is pending in buckets of at most `most_bytes`, while `least_bytes` are left. Returns the
 * stream's last operation. */
static uint32_t send_pending(nv_step_builder *builder, nv_collective_kind kind, double least_bytes,
                             double most_bytes)
{
    for (nv_weights weights = 0; weights < NV_WEIGHTS_COUNT; weights++) {
        double *pending_bytes = &builder->stage->pending_bytes[weights];
        if (nv_layout_copies(builder->layout) == 1)
            *pending_bytes = 0;
        while (*pending_bytes >= least_bytes) {
            double size_bytes = fmin(*pending_bytes, most_bytes);
            add_collective(builder, weights, kind, size_bytes);
            *pending_bytes -= size_bytes;
        }
    }
    return builder->stage->last[NV_STREAM_DATA];
}

/* FSDP gathers for every pass. A sharded optimizer that overlaps does so at the weights' first use in the
 * step, in place of after the update in the step before. Nothing else is pending at either time. */
uint32_t nv_build_gather(nv_step_builder *builder, nv_held_parameters needed)
{
    const nv_job *job = builder->job;
    bool first_use = builder->label.micro_batch == 0 && !builder->label.backward;
    if (job->sharding != NV_SHARD_FULL &&
        !(job->sharding == NV_SHARD_OPTIMIZER && job->overlap_weights && first_use))
        return NV_NONE;
    owe_weights(builder, needed);
    return send_pending(builder, NV_ALL_GATHER, 1, INFINITY);
}

static nv_collective_kind gradient_collective(const nv_job *job)
{
    return job->sharding == NV_SHARD_NONE ? NV_ALL_REDUCE : NV_REDUCE_SCATTER;
}

/* Unless they are sharded, gradients accumulate over the micro-batches and are final only after the last. */
void nv_build_gradients(nv_step_builder *builder, nv_weights weights, double parameters)
{
    const nv_job *job = builder->job;
    bool sharded = job->sharding == NV_SHARD_FULL;
    double bucket_bytes = (double)builder->layout.bucket_bytes;
    if (sharded || builder->label.micro_batch + 1 == nv_layout_micro_batches(builder->layout, builder->model))
        add_pending(builder, weights, parameters * nv_dtype_bytes(builder->model->gradient_dtype));
    if (!sharded && job->overlap_gradients)
        send_pending(builder, gradient_collective(job), bucket_bytes, bucket_bytes);
}

void nv_build_layer_gradients(nv_step_builder *builder)
{
    if (builder->job->sharding != NV_SHARD_FULL)
        return;
    uint32_t last = send_pending(builder, NV_REDUCE_SCATTER, 1, INFINITY);
    nv_build_wait(builder, builder->job->overlap_gradients ? NV_NONE : last);
}

void nv_build_last_gradients(nv_step_builder *builder)
{
    nv_build_wait(builder, send_pending(builder, gradient_collective(builder->job), 1,
                                        (double)builder->layout.bucket_bytes));
}

void nv_build_update(nv_step_builder *builder)
{
    const nv_job *job = builder->job;
    nv_build_compute(builder, NV_COST_OPTIMIZER,
                     nv_layout_updated_parameters(job, builder->layout, builder->label.stage));
    nv_build_flush(builder);
    if (job->sharding != NV_SHARD_OPTIMIZER || job->overlap_weights)
        return;
    owe_weights(builder, nv_layout_held(builder->layout, builder->model, builder->label.stage));
    nv_build_wait(builder, send_pending(builder, NV_ALL_GATHER, 1, (double)builder->layout.bucket_bytes));
}
