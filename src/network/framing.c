/* Counts the packets and the bytes on the wire that carry a message over one link. */
#include "network/framing.h"

static uint64_t padded_bytes(const nv_link_spec *spec, uint64_t payload_bytes)
{
    return (payload_bytes + spec->flit_bytes - 1) / spec->flit_bytes * spec->flit_bytes;
}

nv_framing nv_frame(const nv_link_spec *spec, nv_engine engine, uint64_t size_bytes)
{
    uint64_t packet_bytes = nv_packet_bytes(spec, engine);
    uint64_t full_packets = size_bytes / packet_bytes;
    uint64_t rest_bytes = size_bytes % packet_bytes;
    uint64_t packets = full_packets + (rest_bytes > 0);
    if (engine == NV_ENGINE_REQUEST)
        return (nv_framing){packets, 0, (double)packets * NV_MAX(spec->request_bytes, 1)};

    uint64_t body_bytes = full_packets * padded_bytes(spec, packet_bytes) + padded_bytes(spec, rest_bytes);
    double overhead_bytes = engine == NV_ENGINE_COPY ? spec->overhead_bytes : spec->sm_overhead_bytes;
    return (nv_framing){packets, size_bytes, (double)body_bytes + (double)packets * overhead_bytes};
}
