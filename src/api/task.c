/* The host's side of every call: starts a worker, listens to it, and takes its result. */
#include "api/keeper.h"
#include "api/result.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

struct nvsim_task {
    bool running;
    nv_process worker;
    nv_keeper *keeper; /* that forked the worker, or NULL */
    int lifeline;      /* with a keeper */
    nv_task_progress progress;
    nvsim_result *result; /* once it has ended; if NULL, `error` says why */
    nv_error error;
};

static bool check_setup(const nvsim_setup *setup, nv_error *error)
{
    if (!setup)
        return nv_fail(error, NV_SYSTEM_ERROR, "the setup is NULL, as after a lack of memory");
    *error = setup->error;
    return error->status == NV_OK;
}

static nvsim_task *start(nv_request request)
{
    nvsim_task *task = calloc(1, sizeof *task);
    if (!task || (request.kind != NV_REQUEST_OPTIONS && !check_setup(request.setup, &task->error)))
        return task;
    if (request.kind != NV_REQUEST_OPTIONS && !request.command) {
        nv_fail(&task->error, NV_BAD_INPUT, "nvsim_call: an argument is NULL");
        return task;
    }
    nv_keeper *keeper = request.setup ? request.setup->keeper : NULL;
    task->running = keeper
                        ? nv_keeper_start(keeper, &request, &task->worker, &task->lifeline)
                        : nv_process_start(&(nv_process_task){nv_answer, &request, .needs_own_stack = true},
                                           &task->worker);
    if (task->running)
        task->keeper = nv_keeper_share(keeper);
    else
        nv_process_fail_to_start(&task->error);
    return task;
}

/* Reaps the worker, after killing it if `stops_it`. Any workers that it started die with it. */
static void end_worker(nvsim_task *task, bool stops_it, bool crashed)
{
    if (task->keeper) {
        shutdown(task->lifeline, SHUT_RDWR);
        close(task->lifeline);
        nv_keeper_release(task->keeper);
    } else if (stops_it) {
        kill(task->worker.pid, SIGKILL);
    }
    int status = nv_process_reap(&task->worker);
    if (crashed)
        nv_process_describe_crash(&task->worker, status, &task->error);
    nv_process_close(&task->worker);
    task->running = false;
}

static void read_frame(nvsim_task *task)
{
    int pipe = task->worker.pipe;
    nv_frame_header header;
    if (!nv_read_all(pipe, &header, sizeof header)) {
        end_worker(task, false, true);
    } else if (header.kind == NV_FRAME_MESSAGE) {
        if (!nv_read_all(pipe, &task->progress, sizeof task->progress))
            end_worker(task, false, true);
    } else if (header.kind == NV_FRAME_FAILURE) {
        end_worker(task, false, !nv_read_all(pipe, &task->error, sizeof task->error));
    } else if (!(task->result = malloc(header.size_bytes))) {
        nv_fail(&task->error, NV_SYSTEM_ERROR, "out of memory");
        end_worker(task, true, false); /* or it would wait for ever to write the rest */
    } else {
        if (!nv_read_all(pipe, task->result, header.size_bytes)) {
            free(task->result);
            task->result = NULL;
        }
        end_worker(task, false, !task->result);
    }
}

nvsim_task *nvsim_start(const char *command, const nvsim_setup *setup)
{
    return start((nv_request){NV_REQUEST_COMMAND, command, .setup = setup});
}

int nvsim_wait(nvsim_task *task, int timeout_ms)
{
    if (task && task->running &&
        poll(&(struct pollfd){.fd = task->worker.pipe, .events = POLLIN}, 1, timeout_ms) > 0)
        read_frame(task);
    return !task || !task->running;
}

const char *nvsim_stage(const nvsim_task *task)
{
    return task ? task->progress.stage : "";
}

double nvsim_progress(const nvsim_task *task)
{
    return task ? task->progress.done_share : 0;
}

nvsim_result *nvsim_finish(nvsim_task *task)
{
    if (!task)
        return NULL;
    while (task->running)
        read_frame(task);
    nvsim_result *result = task->result ? task->result : nv_result_of_error(&task->error);
    free(task);
    return result;
}

void nvsim_cancel(nvsim_task *task)
{
    if (task && task->running)
        end_worker(task, true, false);
    nvsim_result_free(nvsim_finish(task));
}

nvsim_result *nvsim_keep(nvsim_setup *setup)
{
    nv_error error = {0};
    nv_keeper *keeper = check_setup(setup, &error) ? nv_keeper_create(setup, &error) : NULL;
    if (keeper) {
        nv_keeper_release(setup->keeper);
        setup->keeper = keeper;
    }
    return nv_result_of_error(&error);
}

nvsim_result *nvsim_call(const char *command, const nvsim_setup *setup)
{
    return nvsim_finish(nvsim_start(command, setup));
}

nvsim_result *nvsim_options(const char *command)
{
    return nvsim_finish(start((nv_request){NV_REQUEST_OPTIONS, .command = command}));
}

nvsim_result *nvsim_info(const nvsim_setup *setup)
{
    return nvsim_finish(start((nv_request){NV_REQUEST_MACHINE, "info", .setup = setup}));
}

nvsim_result *nvsim_run(const nvsim_setup *setup)
{
    return nvsim_call("run", setup);
}

nvsim_result *nvsim_train(const nvsim_setup *setup)
{
    return nvsim_call("train", setup);
}

nvsim_result *nvsim_availability(const nvsim_setup *setup)
{
    return nvsim_call("availability", setup);
}
