/* A job as tasks with dependencies. A task is a span of compute or a wave of collectives. */
#ifndef NV_WORKLOAD_GRAPH_H
#define NV_WORKLOAD_GRAPH_H

#include "base/map.h"
#include "collective/traffic.h"

/* What a task is for. */
typedef enum {
    NV_WORK_COMPUTE,
    NV_WORK_TENSOR,
    NV_WORK_EXPERT,
    NV_WORK_PIPELINE,
    NV_WORK_DATA,
    NV_WORK_CHECKPOINT,
    NV_WORK_OTHER,
    NV_WORK_COUNT,
} nv_work;

/* In the enum's order, and NULL-terminated. */
extern const char *const nv_work_names[];

/* One collective that several groups start together. It ends when the last of them does. */
typedef struct {
    nv_collective collective; /* its devices are those of every group in turn */
    uint32_t group_count;
} nv_wave;

typedef struct {
    nv_work work;
    uint32_t wave;       /* NV_NONE for compute */
    int64_t duration_ps; /* of compute */
    uint32_t first_dependency, dependency_count;
    uint32_t stage, micro_batch;
    bool backward;
    bool background; /* the step does not wait for it */
} nv_task;

/* Empty when zeroed. A task depends only on earlier ones. */
typedef struct {
    NV_ARRAY(nv_wave) waves;
    NV_ARRAY(nv_task) tasks;
    nv_indices dependencies;
    nv_map waves_by_hash;
} nv_job_graph;

/* Keeps a copy, or returns the equal wave that it has. */
uint32_t nv_job_graph_add_wave(nv_job_graph *graph, const nv_wave *wave);
/* Entries of `after` that are NV_NONE are ignored. */
uint32_t nv_job_graph_add_task(nv_job_graph *graph, nv_task task, const uint32_t *after, uint32_t count);
void nv_job_graph_free(nv_job_graph *graph);

/* Starts each task as early as it can, given every task's duration, and returns when the step ends. */
int64_t nv_job_graph_schedule(const nv_job_graph *graph, const int64_t *durations_ps, int64_t *ends_ps);

/* Adds a wave's collectives, each after operation `start` unless that is NV_NONE, and then one more
 * operation, `end`, that ends with the last of them. */
bool nv_wave_add_to_traffic(const nv_wave *wave, nv_traffic *traffic, uint32_t start, uint32_t *end,
                            nv_error *error);

#endif
