/* Keeps a number of workers running, and hands on their messages and results. */
#include "base/workers.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    nv_process os;
    uint32_t index;
    nv_text received;
} process;

typedef struct {
    bool ended, failed;
    nv_text bytes;
} task_result;

typedef struct {
    const nv_tasks *tasks;
    NV_ARRAY(process) running;
    task_result *results;
    uint32_t started, taken;
} pool;

uint32_t nv_core_count(void)
{
    cpu_set_t cores;
    long count =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)NV_MAX(count, 1);
}

static bool start_next(pool *workers)
{
    process child = {.index = workers->started};
    nv_process_task task = {workers->tasks->work, workers->tasks->self, .index = child.index};
    if (!nv_process_start(&task, &child.os))
        return false;
    NV_PUSH(workers->running, child);
    workers->started++;
    return true;
}

static void forget(pool *workers, uint32_t slot)
{
    process *child = &workers->running.items[slot];
    nv_process_close(&child->os);
    nv_text_free(&child->received);
    *child = workers->running.items[--workers->running.count];
}

static bool take_result(pool *workers, uint32_t index, nv_error *error)
{
    const nv_tasks *tasks = workers->tasks;
    task_result *result = &workers->results[index];
    bool go_on = false;
    if (result->failed) {
        memcpy(error, result->bytes.chars, sizeof *error);
        go_on = tasks->take_failure && tasks->take_failure(tasks->self, index, error);
    } else {
        go_on = !tasks->take_output || tasks->take_output(tasks->self, index, &result->bytes, error);
    }
    nv_text_free(&result->bytes);
    workers->taken++;
    return go_on;
}

static void keep_result(pool *workers, uint32_t index, bool failed, const void *bytes, size_t count)
{
    workers->results[index] = (task_result){.ended = true, .failed = failed};
    nv_text_add_bytes(&workers->results[index].bytes, bytes, count);
}

/* Acts on the whole frames received, and keeps the rest. */
static bool take_frames(pool *workers, process *child, nv_error *error)
{
    const nv_tasks *tasks = workers->tasks;
    nv_text *received = &child->received;
    size_t used = 0;
    bool go_on = true;
    while (go_on && received->length - used >= sizeof(nv_frame_header)) {
        nv_frame_header header;
        memcpy(&header, received->chars + used, sizeof header);
        if (received->length - used - sizeof header < header.size_bytes)
            break;
        const char *bytes = received->chars + used + sizeof header;
        used += sizeof header + header.size_bytes;
        if (header.kind != NV_FRAME_MESSAGE) {
            keep_result(workers, child->index, header.kind == NV_FRAME_FAILURE, bytes, header.size_bytes);
        } else if (tasks->take_message) {
            nv_text message = {0};
            nv_text_add_bytes(&message, bytes, header.size_bytes);
            go_on = tasks->take_message(tasks->self, child->index, &message, error);
            nv_text_free(&message);
        }
    }
    if (used > 0) {
        received->length -= used;
        memmove(received->chars, received->chars + used, received->length);
    }
    return go_on;
}

static bool finish(pool *workers, uint32_t slot, nv_error *error)
{
    const process *child = &workers->running.items[slot];
    uint32_t index = child->index;
    int status = nv_process_reap(&child->os);
    if (!workers->results[index].ended) {
        nv_error crash;
        nv_process_describe_crash(&child->os, status, &crash);
        keep_result(workers, index, true, &crash, sizeof crash);
    }
    forget(workers, slot);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
        return nv_fail(error, NV_SYSTEM_ERROR, "interrupted");
    if (!workers->tasks->in_order)
        return take_result(workers, index, error);
    while (workers->taken < workers->started && workers->results[workers->taken].ended)
        if (!take_result(workers, workers->taken, error))
            return false;
    return true;
}

static bool read_from(pool *workers, uint32_t slot, nv_error *error)
{
    process *child = &workers->running.items[slot];
    char bytes[1 << 16];
    ssize_t count = read(child->os.pipe, bytes, sizeof bytes);
    if (count < 0)
        return errno == EINTR ||
               nv_fail(error, NV_SYSTEM_ERROR, "cannot read from a worker process: %s", strerror(errno));
    nv_text_add_bytes(&child->received, bytes, (size_t)count);
    if (!take_frames(workers, child, error))
        return false;
    bool ended = count == 0 || workers->results[child->index].ended;
    return !ended || finish(workers, slot, error);
}

static bool serve_workers(pool *workers, nv_error *error)
{
    uint32_t count = workers->running.count;
    struct pollfd *pipes = NV_NEW(struct pollfd, count);
    for (uint32_t slot = 0; slot < count; slot++)
        pipes[slot] = (struct pollfd){.fd = workers->running.items[slot].os.pipe, .events = POLLIN};
    bool go_on = poll(pipes, count, -1) >= 0 || errno == EINTR ||
                 nv_fail(error, NV_SYSTEM_ERROR, "cannot wait for worker processes: %s", strerror(errno));
    /* Downwards, since a worker that ends gives its slot to the last one. */
    for (uint32_t slot = count; go_on && slot-- > 0;)
        if (pipes[slot].revents != 0)
            go_on = read_from(workers, slot, error);
    free(pipes);
    return go_on;
}

bool nv_workers_run(const nv_tasks *tasks, nv_error *error)
{
    uint32_t jobs = tasks->jobs > 0 ? tasks->jobs : nv_core_count();
    pool workers = {.tasks = tasks, .results = NV_NEW(task_result, tasks->count)};
    bool go_on = true;
    while (go_on && workers.taken < tasks->count) {
        /* When the system allows fewer processes than were asked for, fewer will do. */
        while (workers.started < tasks->count && workers.running.count < jobs && start_next(&workers))
            continue;
        if (workers.running.count > 0)
            go_on = serve_workers(&workers, error);
        else
            go_on = nv_process_fail_to_start(error);
    }
    while (workers.running.count > 0) {
        kill(workers.running.items[0].os.pid, SIGKILL);
        nv_process_reap(&workers.running.items[0].os);
        forget(&workers, 0);
    }
    for (uint32_t index = 0; index < workers.started; index++)
        nv_text_free(&workers.results[index].bytes);
    free(workers.results);
    free(workers.running.items);
    return go_on;
}
