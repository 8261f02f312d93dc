/* Forks a worker, cuts it off from its caller's signals and streams, and explains its crash. */
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_BYTES = 8 << 20 /* as a main thread usually has */
};

struct nv_worker {
    int pipe;
    const nv_process_task *task;
};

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

static void write_frame(const nv_worker *worker, nv_frame_kind kind, const void *bytes, size_t count)
{
    nv_frame_header header = {.kind = kind, .size_bytes = count};
    write_all(worker->pipe, &header, sizeof header);
    write_all(worker->pipe, bytes, count);
}

void nv_worker_send(nv_worker *worker, const void *bytes, size_t count)
{
    write_frame(worker, NV_FRAME_MESSAGE, bytes, count);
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
static _Noreturn void *answer(void *self)
{
    nv_worker *worker = self;
    nv_text output = {0};
    nv_error error = {0};
    if (worker->task->work(worker->task->self, worker->task->index, worker, &output, &error))
        write_frame(worker, NV_FRAME_OUTPUT, output.chars, output.length);
    else
        write_frame(worker, NV_FRAME_FAILURE, &error, sizeof error);
    _exit(NV_OK);
}

_Noreturn void nv_process_serve(const nv_process_task *task, const nv_process *self, pid_t parent)
{
    if (!task->outlives_thread && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(NV_SYSTEM_ERROR);

    /* If the caller has closed a standard stream, the pipe may have that number. */
    nv_worker worker = {fcntl(self->pipe, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), task};
    dup2(self->printed, STDOUT_FILENO);
    if (!getenv("NVSIM_WORKER_STDERR"))
        dup2(self->printed, STDERR_FILENO);

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (task->needs_own_stack && pthread_create(&thread, &attributes, answer, &worker) == 0)
        pthread_join(thread, NULL);
    answer(&worker); /* with no room for a thread, the present stack may yet do */
}

/* ---- In the caller ---- */

bool nv_process_open(nv_process *child, int *answer_pipe)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *child = (nv_process){.pipe = ends[0], .printed = memfd_create("nvsim-worker", MFD_CLOEXEC)};
    *answer_pipe = ends[1];
    if (child->printed >= 0)
        return true;
    int cause = errno;
    close(ends[0]);
    close(ends[1]);
    errno = cause;
    return false;
}

bool nv_process_start(const nv_process_task *task, nv_process *child)
{
    int answer_pipe = -1;
    if (!nv_process_open(child, &answer_pipe))
        return false;

    /* No handler of the caller's may run in the worker before it drops them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t caller = getpid();
    child->pid = fork();
    int cause = errno;
    if (child->pid == 0)
        drop_signal_handlers();
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (child->pid == 0) {
        close(child->pipe);
        nv_process_serve(task, &(nv_process){.pipe = answer_pipe, .printed = child->printed}, caller);
    }

    close(answer_pipe);
    if (child->pid < 0)
        nv_process_close(child);
    errno = cause;
    return child->pid > 0;
}

bool nv_process_fail_to_start(nv_error *error)
{
    return nv_fail(error, NV_SYSTEM_ERROR, "cannot start a worker process: %s", strerror(errno));
}

int nv_process_reap(const nv_process *child)
{
    int status = 0;
    while (child->pid > 0 && waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

void nv_process_describe_crash(const nv_process *child, int status, nv_error *error)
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

void nv_process_close(const nv_process *child)
{
    close(child->pipe);
    close(child->printed);
}

bool nv_read_all(int descriptor, void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t got = read(descriptor, (char *)bytes + done, count - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}
