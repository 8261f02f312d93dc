/* The moments at which an open-loop source creates its messages. */
#ifndef NV_WORKLOAD_SYNTHETIC_ARRIVALS_H
#define NV_WORKLOAD_SYNTHETIC_ARRIVALS_H

#include "base/random.h"

#include <stdbool.h>

typedef enum {
    NV_ARRIVALS_POISSON,
    NV_ARRIVALS_STEADY,
    NV_ARRIVALS_BURSTY,    /* runs of geometric length at line rate, each to one destination */
    NV_ARRIVALS_BERNOULLI, /* one message or none in each slot, as in a simulator that steps by cycles */
} nv_arrivals_kind;

/* In the enum's order, ending with NULL. */
extern const char *const nv_arrivals_names[];

/* A copy yields the same moments as the original. */
typedef struct {
    nv_arrivals_kind kind;
    double rate;    /* the share of slots that are filled: above 0, and at most 1 */
    double slot_ps; /* one message's time at line rate */
    double burst;   /* the mean messages in a burst */
    nv_random random;
    double next_ps; /* when the next message is created */
    bool in_burst;  /* it goes where the one before went */
} nv_arrivals;

/* Draws the first moment, once the fields before `next_ps` are filled in. */
void nv_arrivals_start(nv_arrivals *arrivals);
void nv_arrivals_advance(nv_arrivals *arrivals);

#endif
