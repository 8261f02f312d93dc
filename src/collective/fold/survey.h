/* Where a job's connections meet. A way is one direction of a bundle, numbered 2 * bundle + direction. Ways
 * among which some route chooses, or that share their lanes, form one resource, numbered as one of them. So a
 * route is a chain of resources, and a resource is loaded as in the whole job once all routes through it are.
 */
#ifndef NV_COLLECTIVE_FOLD_SURVEY_H
#define NV_COLLECTIVE_FOLD_SURVEY_H

#include "collective/fold/folded_program.h"
#include "collective/fold/link_states.h"

enum {
    NV_SURVEY_CHANGES = 3 /* each set of changing links costs one more routing of the whole job */
};

typedef struct {
    uint32_t resource;
    uint32_t next; /* a stage, or NV_NONE at the end of the route */
} nv_route_stage;

typedef struct {
    uint64_t colour; /* a hash of how its links behave */
    float rate_gbs;
    bool used;
    bool apart; /* no other resource stands for it */
} nv_resource;

typedef struct {
    nv_route_stage *stages;
    nv_indices first_stages; /* by connection, through all the programs in turn */
    bool *diverted;          /* by connection: a change to some link would give it another route */
    uint32_t way_count;
    uint32_t *resource_of;  /* by way */
    nv_resource *resources; /* by the way that names each */
} nv_survey;

/* Declares `stage` and follows a connection's route. */
#define NV_EACH_STAGE(stage, survey, connection)                                                             \
    for (const nv_route_stage *(stage) = &(survey)->stages[(survey)->first_stages.items[connection]];        \
         (stage); (stage) = (stage)->next == NV_NONE ? NULL : &(survey)->stages[(stage)->next])

/* Routes the programs' connections as the network would. False if one cannot be routed, now or after a change
 * to the links, of which at most NV_SURVEY_CHANGES may change. Free the survey whatever the outcome. */
bool nv_survey_routes(nv_survey *survey, nv_folded_program *const *programs, uint32_t program_count,
                      const nv_network_config *network, const nv_link_states *links,
                      const nv_bundling *bundling);
void nv_survey_free(nv_survey *survey);

#endif
