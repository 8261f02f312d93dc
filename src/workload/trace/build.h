/* Puts a trace on a machine's GPUs, as an operation graph.
 *
 * Each rank's operations wait only for their own dependencies. A collective starts when the last of its ranks
 * reaches it, and ends on all together. A send does not wait for its receive. The operations of one stream,
 * and the calls of one group, run one at a time, in the order in which they are expected to become ready. */
#ifndef NV_WORKLOAD_TRACE_BUILD_H
#define NV_WORKLOAD_TRACE_BUILD_H

#include "workload/graph.h"
#include "workload/trace/trace.h"

/* Operations of the graph, whose stages are the trace's files. */
typedef struct {
    nv_job_graph graph;
    uint32_t *ends;      /* by the trace's operation: the one that ends when it does */
    uint32_t *arrivals;  /* by the trace's operation, if it communicates: the one that ends as it begins */
    uint32_t *transfers; /* by call: the one that moves its data, which is a delay if there is none to move */
    bool rounds_sizes;   /* by up to 3%, because the trace has many */
} nv_trace_graph;

/* `gpus` has a device for each rank. `tflops` times the compute that has no duration. Operations that wait
 * for each other are NV_BAD_INPUT. Free `built` either way. */
bool nv_trace_build(const nv_job_trace *trace, const nv_indices *gpus, double tflops, nv_trace_graph *built,
                    nv_error *error);
void nv_trace_graph_free(nv_trace_graph *built);

/* A call's size as nccl-tests would print it. Of an uneven All-to-All, it is the mean. */
uint64_t nv_trace_call_bytes(const nv_job_trace *trace, const nv_trace_call *call);

#endif
