/* A job's life over days to years of random faults, on a clock in seconds. */
#ifndef NV_STUDY_AVAILABILITY_AVAILABILITY_H
#define NV_STUDY_AVAILABILITY_AVAILABILITY_H

#include "base/progress.h"
#include "base/statistics.h"
#include "sim/faults/fault.h"
#include "topology/paths/path.h"

#define NV_DAY_S 86400.0

/* The kinds of fault, each with a rate of its own. */
typedef enum {
    NV_HAZARD_GPU,
    NV_HAZARD_HOST,
    NV_HAZARD_SOFTWARE,
    NV_HAZARD_NIC,
    NV_HAZARD_NETWORK_LINK,
    NV_HAZARD_NETWORK_SWITCH,
    NV_HAZARD_NVSWITCH,
    NV_HAZARD_CONTROLLER,
    NV_HAZARD_LINK,
    NV_HAZARD_LANE,
    NV_HAZARD_FLAP,
    NV_HAZARD_BURST,
    NV_HAZARD_BIT_ERROR, /* one by one only where nothing short of retraining absorbs them */
    NV_HAZARD_JOB,       /* the one kind that a job's MTBF stands for */
    NV_HAZARD_COUNT,
} nv_hazard;

/* Where the time that is not productive goes. */
typedef enum {
    NV_LOSS_CHECKPOINTS,
    NV_LOSS_LOST_WORK,
    NV_LOSS_RESTARTS,
    NV_LOSS_PAUSES,      /* while a layer absorbs a fault */
    NV_LOSS_MAINTENANCE, /* planned stops, to swap a node out or take it back */
    NV_LOSS_DEGRADED,
    NV_LOSS_FEWER_GPUS,
    NV_LOSS_WAITING, /* for a repair */
    NV_LOSS_COUNT,
} nv_loss;

/* Each in its enum's order. */
extern const char *const nv_hazard_names[];
extern const char *const nv_loss_names[];

typedef struct {
    double days;
    uint32_t runs; /* 0 for enough to meet about a thousand rollbacks */
    uint64_t seed;
    double job_mtbf_s; /* 0 for faults by component */
    double checkpoint_cost_s, restart_cost_s;
    double interval_s; /* 0 for the best */
    uint32_t spares;   /* nodes */
    bool wait;         /* for repairs when out of spares, instead of running on fewer GPUs */
    bool predictive;
    uint32_t replica_gpus;             /* the job shrinks by this many GPUs at a time */
    double comm_shares[NV_TIER_COUNT]; /* of a healthy step, the part that waits for each tier */
    nv_faults sick;                    /* parts that are at fault from the start, until they are drained */
    double sick_speed;                 /* of a step with them; NAN to work it out from the fabric */
    nv_progress progress;
} nv_availability_plan;

/* Means over the runs. */
typedef struct {
    nv_sample goodput;
    double rollbacks;
    double lost_s[NV_LOSS_COUNT];
    double faults[NV_HAZARD_COUNT][NV_LAYER_COUNT]; /* by what became of them */
    double lost_by_hazard_s[NV_HAZARD_COUNT];       /* in lost work, restarts, pauses and waiting */
} nv_availability_means;

enum {
    NV_INTERVAL_POINTS = 11
};

typedef struct {
    double interval_s;
    nv_sample goodput;
} nv_interval_point;

typedef struct {
    bool enabled;   /* in the study itself */
    bool simulated; /* false if it is not enabled, or if faults without it are too many to simulate */
    nv_sample goodput;
    nv_sample gain; /* the study's goodput less this, run by run */
    double rollbacks;
} nv_layer_result;

/* A planned stop at the start, which takes the sick parts out for repair. The study itself carries on. */
typedef struct {
    double sick_speed;            /* of a step, against a healthy one; 0 if the job cannot run */
    uint32_t nodes, shared_parts; /* taken out */
    nv_sample goodput, healthy_goodput;
    nv_sample gain; /* its goodput less the study's, run by run */
} nv_drain_result;

typedef struct {
    uint32_t runs;
    nv_drain_result drain; /* if there are sick parts */
    nv_availability_means means;
    double mtbf_s; /* between rollbacks in the long run; INFINITY if there are none */
    double interval_s, best_interval_s, daly_interval_s;
    nv_interval_point intervals[NV_INTERVAL_POINTS];
    nv_layer_result layers[NV_LAYER_COUNT];
    uint32_t fabric_simulations;
    nv_strings warnings;
} nv_availability;

/* Refuses a study with more faults than can be simulated. */
bool nv_availability_check(const nv_topology *topology, const nv_availability_plan *plan, nv_error *error);

/* The caller frees result->warnings whatever the outcome. */
bool nv_availability_simulate(const nv_topology *topology, const nv_availability_plan *plan,
                              nv_availability *result, nv_error *error);

/* The interval that maximises T / (e^((T + C) / M) - 1), and Daly's approximation to it. */
double nv_best_interval_s(double mtbf_s, double checkpoint_cost_s);
double nv_daly_interval_s(double mtbf_s, double checkpoint_cost_s);

#endif
