/* Paths that have been found, kept to serve the like places of other islands (twins.h). Only the leg over the
 * network is then measured again. */
#ifndef NV_TOPOLOGY_PATHS_PRECEDENTS_H
#define NV_TOPOLOGY_PATHS_PRECEDENTS_H

#include "base/intern.h"
#include "topology/paths/legs.h"

/* A path, with the figures of its legs inside islands. */
typedef struct {
    uint32_t first_leg, leg_count; /* in nv_precedents.legs */
    nv_tier tier;
    uint32_t hops;
    double rate_gbs;
    int64_t latency_ps;
    nv_distance distance;
    bool through_memory;
} nv_precedent;

typedef struct {
    nv_interner requests; /* numbered as `paths` */
    NV_ARRAY(nv_precedent) paths;
    NV_ARRAY(nv_leg) legs;
} nv_precedents;

void nv_precedents_free(nv_precedents *precedents);

/* False if no like request was noted, or if unusable links may make a difference. */
bool nv_precedents_follow(const nv_precedents *precedents, nv_legs *legs, const nv_path_request *request,
                          nv_path *path);

/* `path` was found in NV_VIEW_WHOLE, by choices that looked only inside the islands of its ends. */
void nv_precedents_note(nv_precedents *precedents, nv_legs *legs, const nv_path_request *request,
                        const nv_path *path);

#endif
