/* Starts SimGrid with a platform of one host, and wraps its actors and semaphores. */
#include "simgrid/runtime.h"

#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <simgrid/semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PRECISION_S 1e-15

/* AddressSanitizer's frames are larger. */
#ifdef __SANITIZE_ADDRESS__
#define MIN_STACK_KIB 96
#else
#define MIN_STACK_KIB 32
#endif

/* Too large for malloc to take from its heap, so only the pages that are touched cost anything. */
#define SCHEDULER_STACK_KIB (64 * 1024)

static const char *const settings[] = {
    "nvsim",
    "--log=root.thres:error",
    "--cfg=surf/precision:1e-15",
    "--cfg=cpu/optim:Full",        /* counts sleeps down, so that a late clock's rounding cannot lose one */
    "--cfg=contexts/guard-size:0", /* a guard page per actor would use up the kernel's memory maps */
    "--cfg=network/model:CM02",    /* no TCP in the flow model: no slow start, window or ACKs */
    "--cfg=network/TCP-gamma:0",
    "--cfg=network/crosstraffic:0",
    NULL,
};

/* Actors need a host to live on. They never compute, so one will do. */
static const char platform[] = "<?xml version='1.0'?>\n"
                               "<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n"
                               "<platform version=\"4.1\"><zone id=\"nvsim\" routing=\"Full\">"
                               "<host id=\"machine\" speed=\"1f\"/></zone></platform>\n";

/* SimGrid's C interface reads a platform only from a file. */
static bool load_platform(nv_error *error)
{
    int file = memfd_create("platform", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    bool written = file >= 0 && write(file, platform, strlen(platform)) == (ssize_t)strlen(platform) &&
                   access(path, R_OK) == 0;
    if (written)
        simgrid_load_platform(path);
    else
        nv_fail(error, NV_SYSTEM_ERROR, "cannot hand SimGrid its platform at %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return written;
}

bool nv_engine_start(nv_error *error)
{
    char *arguments[NV_COUNT(settings)] = {0};
    int count = 0;
    for (; settings[count]; count++)
        arguments[count] = nv_strdup(settings[count]);

    /* SimGrid's handlers for these would print, and turn Ctrl-C into an ordinary exit. */
    struct sigaction interrupt;
    struct sigaction fault;
    sigaction(SIGINT, NULL, &interrupt);
    sigaction(SIGSEGV, NULL, &fault);
    simgrid_init(&count, arguments);
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGSEGV, &fault, NULL);
    return load_platform(error);
}

typedef struct {
    nv_actor_body body;
    void *self;
} actor_start;

static void run_actor(int count, char **arguments)
{
    (void)count;
    (void)arguments;
    actor_start *given = sg_actor_self_get_data();
    actor_start start = *given;
    free(given);
    start.body(start.self);
}

void nv_engine_spawn(const char *name, uint32_t stack_kib, nv_actor_body body, void *self)
{
    sg_actor_t actor = sg_actor_init(name, sg_host_by_name("machine"));
    sg_actor_set_stacksize(actor, NV_MAX(stack_kib, MIN_STACK_KIB));
    sg_actor_set_data(actor, nv_copy(&(actor_start){body, self}, 1, sizeof(actor_start)));
    sg_actor_start(actor, run_actor, 0, NULL);
}

void nv_engine_run(nv_actor_body body, void *self)
{
    nv_engine_spawn("scheduler", SCHEDULER_STACK_KIB, body, self);
    simgrid_run();
}

double nv_engine_clock_s(void)
{
    return simgrid_get_clock();
}

void nv_engine_sleep_until(double clock_s)
{
    double duration_s = clock_s - simgrid_get_clock();
    if (duration_s > PRECISION_S)
        sg_actor_sleep_for(duration_s);
}

void nv_engine_collect(void)
{
    sg_actor_sleep_for(2 * PRECISION_S);
}

nv_semaphore *nv_semaphore_create(void)
{
    return (nv_semaphore *)sg_sem_init(0);
}

void nv_semaphore_free(nv_semaphore *semaphore)
{
    sg_sem_destroy((sg_sem_t)semaphore);
}

void nv_semaphore_acquire(nv_semaphore *semaphore)
{
    sg_sem_acquire((sg_sem_t)semaphore);
}

void nv_semaphore_release(nv_semaphore *semaphore)
{
    sg_sem_release((sg_sem_t)semaphore);
}
