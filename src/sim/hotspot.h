/* The bottleneck of a run: the few sums that an explanation needs from all its links. */
#ifndef NV_SIM_HOTSPOT_H
#define NV_SIM_HOTSPOT_H

#include "topology/topology.h"

/* The GPU that sent or received the most. */
typedef struct {
    uint32_t device;
    nv_link_kind kind;      /* the fastest that it used */
    double line_gbs;        /* of all its links of that kind */
    uint64_t payload_bytes; /* over links of every kind, in its busier direction */
} nv_busiest_gpu;

/* Links that share one load: those of one kind from one device to alike peers, in one direction. Times are
 * means over the links, weighted by their rates. */
typedef struct {
    uint32_t device;
    nv_link_kind kind;
    bool inward;
    uint32_t links;  /* that were used, or were out of service */
    double line_gbs; /* of those links */
    double hit_gbs;  /* of those that were out of service at some time */
    uint64_t payload_bytes, wire_bytes;
    double busy_ps, replay_ps, stall_ps, isolated_ps;
    double peak_ps; /* the most that any one of them spent sending and replaying */
} nv_link_group;

/* One direction of a link, and its rate while it was sending. */
typedef struct {
    uint32_t link, direction;
    double gbs;
    double usual_gbs; /* the median line rate of links like it */
} nv_link_pace;

/* Plain data, all zero if no link was used. */
typedef struct {
    nv_busiest_gpu gpu;
    nv_link_group group;    /* the busiest */
    nv_link_pace slow_link; /* the slowest in use, if it is far slower than usual; otherwise zero */
    double silent_ps;       /* for which some link that carried traffic held its packets */
    double replay_ps;       /* the most on any link */
    uint32_t lost_links;    /* that were out of the routes at some time, anywhere in the machine */
} nv_hotspot;

/* The line rate of one direction, with every lane alive. */
double nv_line_gbs(nv_link link, uint32_t direction);

#endif
