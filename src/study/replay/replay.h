/* A trace on a machine: where its ranks go, and how long it takes there. */
#ifndef NV_STUDY_REPLAY_REPLAY_H
#define NV_STUDY_REPLAY_REPLAY_H

#include "base/option/option.h"
#include "study/train/step.h"
#include "workload/trace/build.h"

/* Multiplies the budget for simulating overlaps (nv_job_options.effort). A replay times one graph, where
 * `train --rank` times many, so it can afford more. */
#define NV_REPLAY_EFFORT 50

/* What a trace may leave open. 0 is not given. */
typedef struct {
    uint32_t rank_count, element_bytes;
    double tflops;
} nv_replay_request;

/* Option rows, for a command whose struct has that as `request` and an nv_job_options as `options`. */
// clang-format off
#define NV_REPLAY_ROWS(owner) \
    {"tflops", NV_FIELD(number, owner, request.tflops), .min = 1e-3, .max = 1e9, .value = "RATE", \
     .help = "a GPU's rate, for a trace that counts operations and has no times (default: half its peak)"}, \
    {"element_bytes", NV_FIELD(count, owner, request.element_bytes), .min = 1, .max = 16, .value = "N", \
     .help = "the size of an element, for a trace that counts elements and names no type (default: 2)"}, \
    {"exhaustive", NV_FIELD(flag, owner, options.exhaustive), \
     .help = "simulate each repeat of a collective, and every overlap"}
// clang-format on

typedef struct {
    nv_job_trace trace;
    nv_indices gpus; /* by rank */
    nv_trace_graph built;
    nv_job job; /* a view of the graph as a job that lists its operations; it owns only its name */
} nv_replay;

/* Reads the trace, and puts its ranks on the first of `gpus`. A trace that gives no count of ranks, when none
 * is asked for, takes `usual_count`, and is refused if that is 0. Free `replay` whatever the outcome. */
bool nv_replay_load(const nv_topology *topology, const nv_strings *paths, const nv_replay_request *request,
                    const nv_indices *gpus, uint32_t usual_count, nv_replay *replay, nv_error *error);
void nv_replay_free(nv_replay *replay);

/* The steps that a profile marks, or 1. */
uint32_t nv_replay_step_count(const nv_replay *replay);

/* "all_reduce", "send" or "receive", for an operation that communicates. */
const char *nv_replay_call_name(const nv_trace_operation *operation);

#endif
