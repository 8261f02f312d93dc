/* SimGrid's clock, actors and semaphores, through calls that versions 3.32 to 4.x all have. A process has
 * one engine for life, so only worker processes may start it. A process may fork between runs. */
#ifndef NV_SIMGRID_RUNTIME_H
#define NV_SIMGRID_RUNTIME_H

#include "base/error.h"

#include <stdint.h>

typedef void (*nv_actor_body)(void *self);

/* A counting semaphore, which starts at 0. */
typedef struct nv_semaphore nv_semaphore;

bool nv_engine_start(nv_error *error);

/* Runs `body` as the scheduler actor, and returns when every actor has ended. */
void nv_engine_run(nv_actor_body body, void *self);

/* Only actors may call the functions below. */
void nv_engine_spawn(const char *name, uint32_t stack_kib, nv_actor_body body, void *self);
double nv_engine_clock_s(void);
/* Does nothing if the clock is there already. */
void nv_engine_sleep_until(double clock_s);
/* Frees the stacks of the actors that have ended, which SimGrid does only when its clock moves. */
void nv_engine_collect(void);

nv_semaphore *nv_semaphore_create(void);
void nv_semaphore_free(nv_semaphore *semaphore);
void nv_semaphore_acquire(nv_semaphore *semaphore);
void nv_semaphore_release(nv_semaphore *semaphore);

#endif
