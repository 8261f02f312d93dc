/* How a link cuts data into packets. */
#ifndef NV_NETWORK_FRAMING_H
#define NV_NETWORK_FRAMING_H

#include "network/network.h"

typedef struct {
    uint64_t packets;
    uint64_t payload_bytes; /* 0 for read requests */
    double wire_bytes;      /* payloads padded to flits, and headers */
} nv_framing;

/* The data that one full packet carries or asks for. */
static inline uint64_t nv_packet_bytes(const nv_link_spec *spec, nv_engine engine)
{
    return engine == NV_ENGINE_COPY ? spec->max_payload_bytes : spec->sm_payload_bytes;
}

/* Only the last packet may be short. */
nv_framing nv_frame(const nv_link_spec *spec, nv_engine engine, uint64_t size_bytes);

/* One link's rate in one direction, on the lanes that are live. */
static inline double nv_direction_gbs(const nv_link_spec *spec, uint32_t lanes, uint32_t direction)
{
    return nv_link_gbs(spec, lanes) * (direction == 0 ? 1 : spec->reverse_share);
}

/* The same for a link as it now is. One that has no live lane counts as having one. */
static inline double nv_condition_gbs(const nv_link_spec *spec, const nv_link_condition *condition,
                                      uint32_t direction)
{
    return nv_direction_gbs(spec, NV_MAX(condition->lanes, 1), direction) * (1 - condition->rate_lost);
}

#endif
