/* Forks a process for each task, and reads its messages and result from a pipe. */
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_BYTES = 8 << 20 /* as a main thread usually has */
};

/* A worker writes any number of messages, then one output or failure. */
typedef enum {
    FRAME_MESSAGE,
    FRAME_OUTPUT,
    FRAME_FAILURE, /* an nv_error */
} frame_kind;

typedef struct {
    uint64_t kind;
    uint64_t size_bytes;
} frame_header;

struct nv_worker {
    int pipe;
};

typedef struct {
    pid_t pid;
    uint32_t index;
    int pipe;
    int printed; /* a file that stands in for its stdout and stderr */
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

/* ---- In a worker ---- */

static void write_all(int pipe, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = write(pipe, (const char *)bytes + done, count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            _exit(NV_SYSTEM_ERROR);
    }
}

static void write_frame(const nv_worker *worker, frame_kind kind, const void *bytes, size_t count)
{
    frame_header header = {.kind = kind, .size_bytes = count};
    write_all(worker->pipe, &header, sizeof header);
    write_all(worker->pipe, bytes, count);
}

void nv_worker_send(nv_worker *worker, const void *bytes, size_t count)
{
    write_frame(worker, FRAME_MESSAGE, bytes, count);
}

/* The caller's handlers would act on a copy of its state. Signals that it ignores stay ignored. */
static void drop_signal_handlers(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
#ifdef __SANITIZE_ADDRESS__
        if (number == SIGSEGV || number == SIGBUS || number == SIGFPE)
            continue;
#endif
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            action.sa_handler != SIG_DFL)
            (void)signal(number, SIG_DFL);
    }
}

/* Ends with _exit, which runs none of the caller's exit handlers and flushes none of its buffers. */
static _Noreturn void be_worker(const nv_tasks *tasks, const process *self, pid_t caller,
                                const sigset_t *signal_mask)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != caller)
        _exit(NV_SYSTEM_ERROR);
    drop_signal_handlers();
    sigprocmask(SIG_SETMASK, signal_mask, NULL);

    /* If the caller has closed a standard stream, the pipe may have that number. */
    nv_worker worker = {.pipe = fcntl(self->pipe, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    dup2(self->printed, STDOUT_FILENO);
    if (!getenv("NVSIM_WORKER_STDERR"))
        dup2(self->printed, STDERR_FILENO);

    nv_text output = {0};
    nv_error error = {0};
    if (tasks->work(tasks->self, self->index, &worker, &output, &error))
        write_frame(&worker, FRAME_OUTPUT, output.chars, output.length);
    else
        write_frame(&worker, FRAME_FAILURE, &error, sizeof error);
    _exit(NV_OK);
}

/* ---- In the caller ---- */

/* Leaves the reason in errno if it fails. */
static bool start_process(const nv_tasks *tasks, uint32_t index, process *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *child = (process){.index = index, .pid = -1, .pipe = ends[1]};
    child->printed = memfd_create("nvsim-worker", MFD_CLOEXEC);

    /* No handler of the caller's may run in the worker before it drops them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t caller = getpid();
    if (child->printed >= 0)
        child->pid = fork();
    if (child->pid == 0) {
        close(ends[0]);
        be_worker(tasks, child, caller, &before);
    }
    int cause = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);

    close(ends[1]);
    if (child->pid < 0) {
        close(ends[0]);
        if (child->printed >= 0)
            close(child->printed);
        errno = cause;
        return false;
    }
    child->pipe = ends[0];
    return true;
}

static bool fail_to_start(nv_error *error)
{
    return nv_fail(error, NV_SYSTEM_ERROR, "cannot start a worker process: %s", strerror(errno));
}

static bool start_next(pool *workers)
{
    process child;
    if (!start_process(workers->tasks, workers->started, &child))
        return false;
    NV_PUSH(workers->running, child);
    workers->started++;
    return true;
}

/* The wait status, or 0 if the caller has its children reaped for it. */
static int reap(const process *child)
{
    int status = 0;
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static void forget(pool *workers, uint32_t slot)
{
    process *child = &workers->running.items[slot];
    close(child->pipe);
    close(child->printed);
    nv_text_free(&child->received);
    *child = workers->running.items[--workers->running.count];
}

static void describe_crash(const process *child, int status, nv_error *error)
{
    char printed[sizeof error->message * 3 / 4] = "";
    ssize_t length = pread(child->printed, printed, sizeof printed - 1, 0);
    for (ssize_t i = 0; i < length; i++)
        if ((unsigned char)printed[i] < ' ')
            printed[i] = i + 1 < length ? ' ' : '\0';

    const char *cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no result";
    const char *mend = "";
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        mend = "; if memory ran out, run fewer at once (-j)";
    nv_fail(error, NV_SYSTEM_ERROR, "a worker process ended early (%s)%s%s%s", cause, length > 0 ? ": " : "",
            printed, mend);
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
    while (go_on && received->length - used >= sizeof(frame_header)) {
        frame_header header;
        memcpy(&header, received->chars + used, sizeof header);
        if (received->length - used - sizeof header < header.size_bytes)
            break;
        const char *bytes = received->chars + used + sizeof header;
        used += sizeof header + header.size_bytes;
        if (header.kind != FRAME_MESSAGE) {
            keep_result(workers, child->index, header.kind == FRAME_FAILURE, bytes, header.size_bytes);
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
    int status = reap(child);
    if (!workers->results[index].ended) {
        nv_error crash;
        describe_crash(child, status, &crash);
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
    ssize_t count = read(child->pipe, bytes, sizeof bytes);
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
        pipes[slot] = (struct pollfd){.fd = workers->running.items[slot].pipe, .events = POLLIN};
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
            go_on = fail_to_start(error);
    }
    while (workers.running.count > 0) {
        kill(workers.running.items[0].pid, SIGKILL);
        reap(&workers.running.items[0]);
        forget(&workers, 0);
    }
    for (uint32_t index = 0; index < workers.started; index++)
        nv_text_free(&workers.results[index].bytes);
    free(workers.results);
    free(workers.running.items);
    return go_on;
}

/* ---- In a caller that must not abort ---- */

static bool read_all(int pipe, void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t got = read(pipe, (char *)bytes + done, count - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

/* False if the worker ended without an answer. */
static bool read_answer(const process *child, void **output, nv_error *error)
{
    int pipe = child->pipe;
    frame_header header;
    if (!read_all(pipe, &header, sizeof header))
        return false;
    if (header.kind == FRAME_FAILURE)
        return read_all(pipe, error, sizeof *error);
    *output = malloc(NV_MAX(header.size_bytes, 1));
    if (!*output) {
        kill(child->pid, SIGKILL); /* or it would wait for ever to write the rest */
        nv_fail(error, NV_SYSTEM_ERROR, "out of memory");
        return true;
    }
    if (read_all(pipe, *output, header.size_bytes))
        return true;
    free(*output);
    *output = NULL;
    return false;
}

/* A task and its arguments, for a thread to run. */
typedef struct {
    nv_task_body work;
    void *self;
    nv_worker *worker;
    nv_text *output;
    nv_error *error;
    bool ok;
} threaded_task;

static void *run_threaded_task(void *self)
{
    threaded_task *task = self;
    task->ok = task->work(task->self, 0, task->worker, task->output, task->error);
    return NULL;
}

/* A forked process runs on the stack of the thread that forked it, which may be far too small. */
static bool work_on_full_stack(void *self, uint32_t index, nv_worker *worker, nv_text *output,
                               nv_error *error)
{
    (void)index;
    threaded_task *task = self;
    *task = (threaded_task){task->work, task->self, worker, output, error, false};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, run_threaded_task, task) == 0)
        pthread_join(thread, NULL);
    else
        run_threaded_task(task); /* with no room for a thread, the present stack may yet do */
    return task->ok;
}

void *nv_worker_call(nv_task_body work, void *self, nv_error *error)
{
    process child;
    threaded_task task = {.work = work, .self = self};
    if (!start_process(&(nv_tasks){.self = &task, .work = work_on_full_stack}, 0, &child)) {
        fail_to_start(error);
        return NULL;
    }
    void *output = NULL;
    bool answered = read_answer(&child, &output, error);
    int status = reap(&child);
    if (!answered)
        describe_crash(&child, status, error);
    close(child.pipe);
    close(child.printed);
    return output;
}
