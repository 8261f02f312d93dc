/* One worker process: a fork that runs a task and answers through a pipe. Nothing here aborts in the caller
 * or needs much of its stack, so the library can be built on it. */
#ifndef NV_BASE_PROCESS_H
#define NV_BASE_PROCESS_H

#include "base/text/text.h"

#include <sys/types.h>

/* A task's handle for sending messages to its caller. */
typedef struct nv_worker nv_worker;

/* In a worker, which sees the caller's memory as it was when the task started. */
typedef bool (*nv_task_body)(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error);

/* In a task: passes bytes to its caller at once. */
void nv_worker_send(nv_worker *worker, const void *bytes, size_t count);

/* A worker writes any number of messages, then one output or failure, each after a header. */
typedef enum {
    NV_FRAME_MESSAGE,
    NV_FRAME_OUTPUT,
    NV_FRAME_FAILURE, /* an nv_error */
} nv_frame_kind;

typedef struct {
    uint64_t kind;
    uint64_t size_bytes;
} nv_frame_header;

typedef struct {
    nv_task_body work;
    void *self;
    uint32_t index;
    bool needs_own_stack; /* a fork runs on the stack of the thread that made it, which may be tiny */
    bool outlives_thread; /* otherwise it is killed when the thread that started it ends */
} nv_process_task;

typedef struct {
    pid_t pid; /* or 0 if it is not this process's child */
    int pipe;
    int printed; /* a file that stands in for its stdout and stderr */
} nv_process;

/* Both leave the reason in errno if they fail, for nv_process_fail_to_start. nv_process_open does not fork:
 * it makes the caller's side and returns the pipe's other end, for a worker that another process forks. */
bool nv_process_start(const nv_process_task *task, nv_process *child);
bool nv_process_open(nv_process *child, int *answer_pipe);
bool nv_process_fail_to_start(nv_error *error);

/* In a new fork of `parent`: runs the task, writes its answer to `self->pipe`, and exits. */
_Noreturn void nv_process_serve(const nv_process_task *task, const nv_process *self, pid_t parent);

/* Waits for its end. The wait status, or 0 if another reaps it. */
int nv_process_reap(const nv_process *child);
/* For one that ended without an answer: the signal, and what it printed. */
void nv_process_describe_crash(const nv_process *child, int status, nv_error *error);
void nv_process_close(const nv_process *child);

/* False if the descriptor ends or fails first. */
bool nv_read_all(int descriptor, void *bytes, size_t count);

#endif
