/* What the files that build a step share: the state of each stage, and the ways to add operations to it.
 *
 * A stage has a main stream, in which compute and the collectives that it waits for take turns, and side
 * streams. An operation on a side stream starts when the main stream has come that far and the side stream's
 * last operation has ended. */
#ifndef NV_WORKLOAD_TRAINING_BUILDER_H
#define NV_WORKLOAD_TRAINING_BUILDER_H

#include "workload/training/pace.h"
#include "workload/training/schedule.h"

#include <math.h>

typedef enum {
    NV_STREAM_LAYER, /* tensor and context collectives */
    NV_STREAM_DISPATCH,
    NV_STREAM_RELAY,
    NV_STREAM_DATA,
    NV_STREAM_CACHE,
    NV_STREAM_FORWARD, /* sends to the next stage */
    NV_STREAM_BACKWARD,
    NV_STREAM_COUNT,
} nv_side_stream;

/* Weights that every replica has, and those of routed experts, which have fewer copies. */
typedef enum {
    NV_WEIGHTS_COMMON,
    NV_WEIGHTS_ROUTED,
    NV_WEIGHTS_COUNT,
} nv_weights;

/* Waves, here and below, are NV_NONE where there is nothing to do. */
typedef struct {
    uint32_t gather; /* before a block, with sequence parallelism */
    uint32_t reduce; /* after it */
} nv_tensor_waves;

typedef struct {
    nv_tensor_waves common, routed;
    uint32_t dispatch, relay; /* tokens to their experts; or to their nodes, and on from there */
    uint32_t gather_context, reduce_context;
    uint32_t send[2]; /* forward and backward */
    uint32_t send_cache;
} nv_stage_waves;

typedef struct {
    nv_stage_waves waves;
    nv_indices frontier;                    /* the operations that the main stream's next must follow */
    double pending_ps;                      /* compute that is not an operation yet */
    uint32_t last[NV_STREAM_COUNT];         /* operations */
    uint32_t passes;                        /* built so far */
    double pending_bytes[NV_WEIGHTS_COUNT]; /* waiting for a bucket to fill */
} nv_stage;

typedef struct {
    const nv_job *job;
    const nv_model *model;
    nv_layout layout;
    nv_paths *paths;
    nv_job_graph *graph;
    nv_pace pace;
    double cost_ps[NV_COST_COUNT]; /* summed over the stages */
    nv_stage *stages;
    nv_stage *stage;    /* being built */
    nv_operation label; /* its number, and the micro-batch and direction */
    nv_interner group_keys;
    nv_indices group_waves; /* numbered as `group_keys` */
} nv_step_builder;

/* ---- Operations (builder.c) ---- */

void nv_build_compute(nv_step_builder *builder, nv_cost cost, double amount);
/* In the main stream. */
void nv_build_in_line(nv_step_builder *builder, nv_work work, uint32_t wave);
/* On a side stream. Returns the operation, or NV_NONE. */
uint32_t nv_build_beside(nv_step_builder *builder, nv_side_stream stream, nv_work work, uint32_t wave);
/* Whatever the main stream does next also follows this operation, which may be NV_NONE. */
void nv_build_wait(nv_step_builder *builder, uint32_t operation);
/* Ends the span of compute that is under way. */
void nv_build_flush(nv_step_builder *builder);

/* ---- Waves (waves.c) ---- */

/* Rounds a size up. One that 64 bits cannot hold stays above the limit on messages. */
static inline uint64_t nv_whole_bytes(double size_bytes)
{
    return (uint64_t)ceil(fmin(size_bytes, 0x1p62));
}

/* A collective in each of the current stage's groups along `axes`, a set of NV_AXIS_BIT. */
uint32_t nv_build_group_wave(nv_step_builder *builder, unsigned axes, nv_collective_kind kind,
                             double size_bytes);
/* One between each GPU of the current stage and its peer in another, in that order. */
uint32_t nv_build_pair_wave(nv_step_builder *builder, uint32_t other_stage, nv_collective collective);
/* Copies between pairs of devices, which it frees. */
uint32_t nv_build_copy_wave(nv_step_builder *builder, nv_indices *pairs, double size_bytes);
/* Those that the current stage repeats for each layer or pass. */
bool nv_build_stage_waves(nv_step_builder *builder, nv_error *error);

/* ---- A layer's compute and collectives (layer.c) ---- */

void nv_build_layer(nv_step_builder *builder, uint32_t layer);
void nv_build_output_layer(nv_step_builder *builder);

/* ---- Weights and gradients among the replicas (weights.c) ---- */

/* Starts to gather these weights, if the current pass must. Returns the operation to wait for, or NV_NONE. */
uint32_t nv_build_gather(nv_step_builder *builder, nv_held_parameters needed);
/* After the backward compute on that many of one GPU's parameters. */
void nv_build_gradients(nv_step_builder *builder, nv_weights weights, double parameters);
/* After a whole layer's. */
void nv_build_layer_gradients(nv_step_builder *builder);
/* After the stage's last pass: the gradients that are left; and then the optimizer. */
void nv_build_last_gradients(nv_step_builder *builder);
void nv_build_update(nv_step_builder *builder);

#endif
