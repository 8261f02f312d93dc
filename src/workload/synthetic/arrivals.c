/* Draws the gaps between an open-loop source's messages. */
#include "workload/synthetic/arrivals.h"

#include <math.h>
#include <stddef.h>

const char *const nv_arrivals_names[] = {"poisson", "steady", "bursty", "bernoulli", NULL};

static double draw_gap_slots(nv_arrivals *arrivals)
{
    nv_random *random = &arrivals->random;
    switch (arrivals->kind) {
    case NV_ARRIVALS_POISSON:
        return nv_random_exponential(random, 1 / arrivals->rate);
    case NV_ARRIVALS_BURSTY:
        arrivals->in_burst = nv_random_uniform(random) * arrivals->burst > 1;
        return arrivals->in_burst
                   ? 1
                   : 1 + nv_random_exponential(random, arrivals->burst * (1 / arrivals->rate - 1));
    case NV_ARRIVALS_BERNOULLI:
        return 1 + floor(log(nv_random_uniform(random)) / log1p(-arrivals->rate));
    default:
        return 1 / arrivals->rate;
    }
}

void nv_arrivals_advance(nv_arrivals *arrivals)
{
    arrivals->next_ps += draw_gap_slots(arrivals) * arrivals->slot_ps;
}

/* Sources start out of step, unless they share slots. */
void nv_arrivals_start(nv_arrivals *arrivals)
{
    nv_arrivals_advance(arrivals);
    if (arrivals->kind != NV_ARRIVALS_BERNOULLI)
        arrivals->next_ps *= nv_random_uniform(&arrivals->random);
    arrivals->in_burst = false;
}
