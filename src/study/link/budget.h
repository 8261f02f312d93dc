/* A link's error budget: what a raw error rate leaves after FEC, and what the rest costs in retries. It is
 * worked out from the error model that the simulator draws from, so it reaches rates too low to count. */
#ifndef NV_STUDY_LINK_BUDGET_H
#define NV_STUDY_LINK_BUDGET_H

#include "network/network.h"

/* Links that are alike, each sending a copy engine's full packets both ways without a pause. */
typedef struct {
    const nv_link_spec *spec;
    uint32_t count; /* in the machine */
    nv_burst burst;
} nv_link_population;

/* An interval is infinite if the event never happens. */
typedef struct {
    double codeword_error_rate; /* with no FEC, a codeword is one bit */
    double retry_interval_s, machine_retry_interval_s;
    double recovery_interval_s; /* between the times that one link reaches its retry limit */
    double goodput_share;       /* of the line rate, less parity and retries */
    double goodput_gbs;         /* of payload, in one direction */
    double latency_ns;          /* of one packet on an idle link, with its mean wait for retries */
} nv_error_budget;

nv_error_budget nv_error_budget_at(const nv_link_population *links, double ber);

/* One of the two is 0. */
typedef struct {
    double codeword_error_rate;      /* at most */
    double machine_retry_interval_s; /* at least */
} nv_error_target;

/* The highest raw error rate that meets the target, or NAN if the bursts alone miss it. */
double nv_worst_ber(const nv_link_population *links, nv_error_target target);

#endif
