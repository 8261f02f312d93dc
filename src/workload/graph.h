/* A job as a graph of operations: delays, and calls of collectives. Whatever nvsim runs as collectives is
 * one: the iterations of a benchmark, a training step, a job file's list. */
#ifndef NV_WORKLOAD_GRAPH_H
#define NV_WORKLOAD_GRAPH_H

#include "base/intern.h"
#include "workload/traffic.h"

/* What an operation is for. */
typedef enum {
    NV_WORK_COMPUTE,
    NV_WORK_TENSOR,
    NV_WORK_CONTEXT,
    NV_WORK_EXPERT,
    NV_WORK_PIPELINE,
    NV_WORK_DATA,
    NV_WORK_CACHE, /* keys and values, on their way from prefill to decode */
    NV_WORK_CHECKPOINT,
    NV_WORK_OTHER,
    NV_WORK_COUNT,
} nv_work;

/* In the enum's order, and NULL-terminated. */
extern const char *const nv_work_names[];

/* One collective on one group of devices, or on several groups that start it together. */
typedef struct {
    nv_collective collective; /* its devices are those of every group in turn */
    uint32_t group_count;
} nv_wave;

typedef struct {
    uint32_t wave;       /* NV_NONE for a delay, such as compute */
    int64_t duration_ps; /* of a delay */

    /* With a `call` of 0 all the wave's ranks start together, and the operation ends with the last of them.
     * Any other number is shared by one operation for each `rank` of the wave. Each starts when its own
     * dependencies have ended, and ends when that rank's part is done. */
    uint32_t call, rank;

    /* For reports. */
    nv_work work;
    uint32_t stage, micro_batch;
    bool backward;
    bool background; /* the step does not wait for it */

    uint32_t first_dependency, dependency_count; /* filled in when it is added */
} nv_operation;

/* Empty when zeroed. An operation depends only on earlier ones. No two waves are equal, so that a wave's
 * number is the key to whatever is worked out for it, such as its plan. */
typedef struct {
    NV_ARRAY(nv_wave) waves;
    NV_ARRAY(nv_operation) operations;
    nv_indices dependencies;
    nv_indices first_uses; /* by wave: its first operation, or NV_NONE */
    nv_interner wave_keys;
    /* By stage: the GPUs that run its compute. A stage that is not listed is never slowed by a fault. */
    NV_ARRAY(nv_indices) stage_gpus;
} nv_job_graph;

/* Adds bytes that are equal for two waves if all but their devices is. */
void nv_wave_add_key(const nv_wave *wave, nv_text *key);

/* Keeps a copy, or returns the equal wave that it has. Any `shares` are those of each group. */
uint32_t nv_job_graph_add_wave(nv_job_graph *graph, const nv_wave *wave);
/* Returns its number. Entries of `after` that are NV_NONE are ignored. */
uint32_t nv_job_graph_add_operation(nv_job_graph *graph, nv_operation operation, const uint32_t *after,
                                    uint32_t count);
/* Adds an operation for each of the wave's groups, all after `after`. */
void nv_job_graph_add_groups(nv_job_graph *graph, const nv_wave *wave, uint32_t after);
/* Adds a delay of no length after the last `count` operations. */
uint32_t nv_job_graph_add_barrier(nv_job_graph *graph, uint32_t count);
void nv_job_graph_free(nv_job_graph *graph);

/* When the last of those ends that an operation waits for. */
static inline int64_t nv_job_graph_start_ps(const nv_job_graph *graph, uint32_t index, const int64_t *ends_ps)
{
    const nv_operation *operation = &graph->operations.items[index];
    int64_t start_ps = 0;
    for (uint32_t k = 0; k < operation->dependency_count; k++)
        start_ps = NV_MAX(start_ps, ends_ps[graph->dependencies.items[operation->first_dependency + k]]);
    return start_ps;
}

/* Starts each operation as early as it can, given the duration of each, and returns when the last ends that
 * is not in the background. `ends_ps` may be `durations_ps`. */
int64_t nv_job_graph_schedule(const nv_job_graph *graph, const int64_t *durations_ps, int64_t *ends_ps);

/* Makes a job's operations as they are needed. */
typedef struct {
    /* Called as each operation ends. It may add to the graph, and the job is over when no operation is left
     * to end. Returning false fails the simulation. */
    bool (*extend)(void *self, nv_job_graph *graph, uint32_t ended, nv_error *error);
    void *self;   /* outlives the traffic */
    nv_load load; /* expected of the operations that it will add */
} nv_graph_source;

/* Adds a workload that runs the graph, whose waves are of one group each, and leaves `graph` empty. `source`
 * may be NULL. A collective that the hardware cannot run is NV_BAD_INPUT, with the reason.
 *
 * It reports an outcome for each operation. Where ranks join a call one by one, what concerns the whole call
 * (`tier`, `wrong`, `work_ps` and `critical_path`) is in the outcome of the first to start. */
bool nv_traffic_add_graph(nv_traffic *traffic, nv_job_graph *graph, const nv_graph_source *source,
                          nv_error *error);

/* Adds a graph that runs the wave `repeats` times, each once the last has ended on every group. */
bool nv_traffic_add_wave(nv_traffic *traffic, const nv_wave *wave, uint32_t repeats, nv_error *error);

#endif
