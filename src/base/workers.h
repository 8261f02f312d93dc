/* Runs tasks in forked processes, one process for each, and brings back the bytes that they produce.
 *
 * Workers die with their caller and print nothing. The caller's signal handlers, stdio buffers and other
 * children are left alone. A task may run workers of its own. Setting NVSIM_WORKER_STDERR in the environment
 * lets workers write to the caller's stderr, for debugging. */
#ifndef NV_BASE_WORKERS_H
#define NV_BASE_WORKERS_H

#include "base/process.h"

typedef struct {
    uint32_t count;
    uint32_t jobs; /* processes at once, or 0 for one per core */
    bool in_order; /* outputs and failures are taken by index; otherwise as they come */
    void *self;
    nv_task_body work;

    /* The rest run in the caller, and may be NULL. Returning false kills the workers and ends the run. */
    bool (*take_output)(void *self, uint32_t index, const nv_text *output, nv_error *error);
    /* A task failed or crashed, as `error` says. Returning true goes on; without it the run ends. */
    bool (*take_failure)(void *self, uint32_t index, nv_error *error);
    /* What a task passed to nv_worker_send, as soon as it arrives. */
    bool (*take_message)(void *self, uint32_t index, const nv_text *message, nv_error *error);
} nv_tasks;

/* Returns once every worker has ended. A worker stopped by Ctrl-C ends the run without `take_failure`. */
bool nv_workers_run(const nv_tasks *tasks, nv_error *error);

/* The cores that this process may run on. */
uint32_t nv_core_count(void);

#endif
