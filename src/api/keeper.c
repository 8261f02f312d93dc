/* Both sides of a keeper. The host passes it the descriptors of each call over a socket, and hears the answer
 * straight from the worker that the keeper forks. */
#include "api/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

struct nv_keeper {
    nv_process process;
    int control; /* the host's end of the socket */
    pid_t host;
    atomic_int users;
};

/* The descriptors of one call. */
enum {
    REQUEST, /* a file in memory */
    LIFELINE,
    ANSWER,
    PRINTED,
    FOLDER, /* the host's current one */
    DESCRIPTOR_COUNT
};

typedef struct {
    char byte; /* a message cannot be empty */
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(DESCRIPTOR_COUNT * sizeof(int))];
} envelope;

/* A request is a list of these, each followed by its two texts. The last is the command. */
typedef struct {
    uint32_t kind; /* of the entry; for the command, of the request */
    uint32_t is_command;
    double number;
    size_t name_bytes, value_bytes;
} entry_header;

static struct msghdr message_in(envelope *space)
{
    *space = (envelope){.data = {&space->byte, 1}};
    return (struct msghdr){.msg_iov = &space->data,
                           .msg_iovlen = 1,
                           .msg_control = space->control,
                           .msg_controllen = sizeof space->control};
}

/* ---- In a worker ---- */

typedef struct {
    const nv_study *machine;
    int descriptors[DESCRIPTOR_COUNT];
} kept_call;

/* The kernel raises SIGIO, which kills by default, when the host shuts its end down or dies. */
static void die_with(int lifeline)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    (void)signal(SIGIO, SIG_DFL);
    if (fcntl(lifeline, F_SETOWN, getpid()) != 0 || fcntl(lifeline, F_SETFL, O_ASYNC) != 0 ||
        poll(&(struct pollfd){.fd = lifeline, .events = POLLIN}, 1, 0) != 0)
        _exit(NV_SYSTEM_ERROR);
}

static char *read_text(int file, size_t size_bytes)
{
    char *text = nv_alloc(size_bytes + 1, 1);
    if (!nv_read_all(file, text, size_bytes))
        _exit(NV_SYSTEM_ERROR);
    return text;
}

static bool answer_call(void *self, uint32_t index, nv_worker *worker, nv_text *block, nv_error *error)
{
    const kept_call *call = self;
    int file = call->descriptors[REQUEST];
    die_with(call->descriptors[LIFELINE]);
    NV_ARRAY(nv_setup_entry) entries = {0};
    entry_header header = {0};
    while (!header.is_command) {
        if (!nv_read_all(file, &header, sizeof header))
            _exit(NV_SYSTEM_ERROR);
        char *name = read_text(file, header.name_bytes);
        NV_PUSH(entries,
                (nv_setup_entry){header.kind, name, read_text(file, header.value_bytes), header.number});
    }
    nvsim_setup setup = {.entries = entries.items, .count = entries.count - 1};
    nv_request request = {header.kind, entries.items[setup.count].name, &setup, call->machine};
    if (fchdir(call->descriptors[FOLDER]) != 0)
        return nv_fail(error, NV_SYSTEM_ERROR, "cannot enter the current folder: %s", strerror(errno));
    return nv_answer(&request, index, worker, block, error);
}

/* ---- In the keeper ---- */

typedef struct {
    const nvsim_setup *setup;
    int control;
} keeper_start;

/* False once the host has gone. */
static bool receive_call(int control, kept_call *call)
{
    envelope space;
    struct msghdr message = message_in(&space);
    while (recvmsg(control, &message, 0) < 0)
        if (errno != EINTR)
            return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (!rights || rights->cmsg_len != CMSG_LEN(sizeof call->descriptors))
        return false;
    memcpy(call->descriptors, CMSG_DATA(rights), sizeof call->descriptors);
    return true;
}

static bool keep(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)index;
    (void)output;
    const keeper_start *start = self;
    kept_call call = {.machine = nv_load_machine(start->setup, error)};
    if (!call.machine)
        return false;
    nv_worker_send(worker, "", 0);

    /* It must not hold the host's files and sockets open for as long as it lives. */
    dup2(start->control, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    /* Ctrl-C stops the current call but not the keeper. With SIGCHLD ignored, the kernel reaps its workers.
     */
    sighandler_t on_interrupt = signal(SIGINT, SIG_IGN);
    (void)signal(SIGCHLD, SIG_IGN);
    pid_t keeper = getpid();
    while (receive_call(STDIN_FILENO, &call)) {
        if (fork() == 0) {
            (void)signal(SIGINT, on_interrupt);
            nv_process_serve(
                &(nv_process_task){answer_call, .self = &call},
                &(nv_process){.pipe = call.descriptors[ANSWER], .printed = call.descriptors[PRINTED]},
                keeper);
        }
        for (int i = 0; i < DESCRIPTOR_COUNT; i++)
            close(call.descriptors[i]);
    }
    _exit(NV_OK);
}

/* ---- In the host ---- */

/* A keeper's first frame is an empty message once its machine is loaded, or else the error. */
static bool is_ready(const nv_process *process, nv_error *error)
{
    nv_frame_header header;
    bool answered = nv_read_all(process->pipe, &header, sizeof header);
    if (answered && header.kind == NV_FRAME_MESSAGE)
        return true;
    answered = answered && nv_read_all(process->pipe, error, sizeof *error);
    int status = nv_process_reap(process);
    if (!answered)
        nv_process_describe_crash(process, status, error);
    return false;
}

nv_keeper *nv_keeper_create(const nvsim_setup *setup, nv_error *error)
{
    int ends[2];
    nv_keeper *keeper = calloc(1, sizeof *keeper);
    if (!keeper || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        nv_process_fail_to_start(error);
        free(keeper);
        return NULL;
    }
    *keeper = (nv_keeper){.control = ends[0], .host = getpid(), .users = 1};
    nv_process_task task = {keep, &(keeper_start){setup, ends[1]}, .needs_own_stack = true,
                            .outlives_thread = true};
    bool started = nv_process_start(&task, &keeper->process) || nv_process_fail_to_start(error);
    close(ends[1]);
    bool ready = started && is_ready(&keeper->process, error);
    if (started)
        nv_process_close(&keeper->process);
    if (ready)
        return keeper;
    close(ends[0]);
    free(keeper);
    return NULL;
}

nv_keeper *nv_keeper_share(nv_keeper *keeper)
{
    if (keeper)
        keeper->users++;
    return keeper;
}

void nv_keeper_release(nv_keeper *keeper)
{
    if (!keeper || --keeper->users > 0)
        return;
    if (keeper->host == getpid()) { /* a process forked from the host must not end it */
        shutdown(keeper->control, SHUT_RDWR);
        nv_process_reap(&keeper->process);
    }
    close(keeper->control);
    free(keeper);
}

static bool write_entry(int file, entry_header header, char *name, char *value)
{
    header.name_bytes = strlen(name);
    header.value_bytes = strlen(value);
    struct iovec parts[] = {{&header, sizeof header}, {name, header.name_bytes}, {value, header.value_bytes}};
    return writev(file, parts, NV_COUNT(parts)) ==
           (ssize_t)(sizeof header + header.name_bytes + header.value_bytes);
}

static bool write_request(int file, const nv_request *request)
{
    const nvsim_setup *setup = request->setup;
    for (const nv_setup_entry *entry = setup->entries; entry < setup->entries + setup->count; entry++)
        if (!write_entry(file, (entry_header){entry->kind, .number = entry->number}, entry->name,
                         entry->value))
            return false;
    return write_entry(file, (entry_header){request->kind, .is_command = true}, (char *)request->command,
                       "") &&
           lseek(file, 0, SEEK_SET) == 0;
}

static bool send_call(int control, const int *descriptors)
{
    envelope space;
    struct msghdr message = message_in(&space);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){CMSG_LEN(DESCRIPTOR_COUNT * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), descriptors, DESCRIPTOR_COUNT * sizeof(int));
    while (sendmsg(control, &message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool nv_keeper_start(const nv_keeper *keeper, const nv_request *request, nv_process *worker, int *lifeline)
{
    int passed[DESCRIPTOR_COUNT], ends[2] = {-1, -1};
    if (!nv_process_open(worker, &passed[ANSWER]))
        return false;
    passed[PRINTED] = fcntl(worker->printed, F_DUPFD_CLOEXEC, 0);
    passed[FOLDER] = open(".", O_PATH | O_CLOEXEC);
    passed[REQUEST] = memfd_create("nvsim-request", MFD_CLOEXEC);
    bool ok = passed[PRINTED] >= 0 && passed[FOLDER] >= 0 && passed[REQUEST] >= 0 &&
              write_request(passed[REQUEST], request) &&
              socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    passed[LIFELINE] = ends[1];
    ok = ok && send_call(keeper->control, passed);
    int cause = errno;
    for (int i = 0; i < DESCRIPTOR_COUNT; i++)
        close(passed[i]);
    if (ok) {
        *lifeline = ends[0];
        return true;
    }
    close(ends[0]);
    nv_process_close(worker);
    errno = cause;
    return false;
}
