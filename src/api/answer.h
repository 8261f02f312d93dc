/* The library's work. Everything below it may abort on a lack of memory or a broken assertion, so all of it
 * runs in a worker process, whose end is an error like any other. */
#ifndef NV_API_ANSWER_H
#define NV_API_ANSWER_H

#include "api/setup.h"
#include "base/process.h"
#include "study/study.h"

typedef enum {
    NV_REQUEST_COMMAND,
    NV_REQUEST_MACHINE, /* a command that takes only the setup's topology and settings */
    NV_REQUEST_OPTIONS, /* the command's options, or with none the commands */
} nv_request_kind;

typedef struct {
    nv_request_kind kind;
    const char *command;
    const nvsim_setup *setup;
    const nv_study *kept; /* from nv_load_machine, or NULL */
} nv_request;

/* The only message that a worker sends. */
typedef struct {
    double done_share;
    char stage[120];
} nv_task_progress;

/* The nv_task_body for an nv_request. Its output is an nvsim_result. */
bool nv_answer(void *request, uint32_t index, nv_worker *worker, nv_text *block, nv_error *error);

/* Loads the setup's machine for the rest of this process's life, or returns NULL. */
const nv_study *nv_load_machine(const nvsim_setup *setup, nv_error *error);

#endif
