/* The picosecond agenda through which all actors sleep and signal each other.
 *
 * A signal starts the SimGrid actor that it is for. An actor with nothing to wait for ends, and the next
 * signal starts it again from its element's state, so a large machine never has many alive. Actors run one
 * at a time, in order of time and then of posting, whatever SimGrid's version. */
#ifndef NV_SIM_ACTORS_AGENDA_H
#define NV_SIM_ACTORS_AGENDA_H

#include "base/clock.h"

#include <stdbool.h>
#include <stdint.h>

/* The role, the element and the part together name the actor that a signal is for. */
typedef struct {
    uint32_t element;
    uint32_t about; /* depends on `what` */
    uint16_t part;  /* of the element, such as a lane of a link */
    uint8_t role;
    uint8_t what;
} nv_signal;

/* One kind of actor. */
typedef struct {
    const char *name;
    uint32_t stack_kib;
    /* Runs in the element's actor. Returns whether it expects another signal, and so is worth keeping. */
    bool (*handle)(void *self, const nv_signal *signal);
} nv_role;

typedef struct nv_agenda nv_agenda;

/* The roles outlive the agenda, and their handlers are given `self`. Time starts at 0. */
nv_agenda *nv_agenda_create(const nv_role *roles, void *self);
void nv_agenda_free(nv_agenda *agenda);

/* A signal that would come after the end of the clock is dropped. */
void nv_agenda_post(nv_agenda *agenda, int64_t delay_ps, nv_signal signal);
int64_t nv_agenda_now_ps(const nv_agenda *agenda);
/* NV_NEVER if no signal is pending. */
int64_t nv_agenda_next_ps(const nv_agenda *agenda);
/* The same among the signals for which `counts` holds. It looks at them all. */
int64_t nv_agenda_next_of_ps(const nv_agenda *agenda, bool (*counts)(const nv_signal *));
uint32_t nv_agenda_pending(const nv_agenda *agenda);
uint64_t nv_agenda_wakeups(const nv_agenda *agenda);

/* Only the scheduler actor may call the functions below. */

/* Moves time, and SimGrid's clock with it, to `until_ps`. Returns once no actor can run at that instant. */
void nv_agenda_advance(nv_agenda *agenda, int64_t until_ps);
/* Makes the present time 0 again. No signal may be pending. */
void nv_agenda_restart(nv_agenda *agenda);
/* Ends the actors that are waiting, so that SimGrid's run can end. */
void nv_agenda_dismiss(nv_agenda *agenda);

#endif
