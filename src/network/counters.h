/* What one direction of one link has done. */
#ifndef NV_NETWORK_COUNTERS_H
#define NV_NETWORK_COUNTERS_H

#include <stdint.h>

enum {
    NV_FEC_BINS = 16
};

/* Every field is a uint64_t that only grows, so that counters add up as a plain array. */
typedef struct {
    uint64_t packets;       /* resends included */
    uint64_t payload_bytes; /* resends left out */
    uint64_t wire_bytes;    /* payload, padding and headers; resends left out */
    uint64_t busy_ps;       /* sending `wire_bytes` */
    uint64_t stall_ps;      /* a packet was ready and the link free, but there was no credit */
    uint64_t replay_ps;     /* lost to time-outs and resends */
    uint64_t fec_codewords;
    uint64_t fec_corrected;
    uint64_t fec_uncorrectable;
    uint64_t fec_histogram[NV_FEC_BINS]; /* codewords by symbols corrected; the last bin also takes more */
    uint64_t crc_errors;                 /* packets that reached the CRC check damaged */
    uint64_t replays;                    /* times that the sender went back */
    uint64_t plr_retries;                /* damaged packets that the physical layer asked for again */
    uint64_t acks_lost;
    uint64_t rerouted_packets; /* caught here by an isolation, and sent again from their source */
    uint64_t ecn_marks;
    uint64_t pfc_pauses;
} nv_link_counters;

void nv_link_counters_add_copies(nv_link_counters *sum, const nv_link_counters *more, uint64_t copies);

static inline void nv_link_counters_add(nv_link_counters *sum, const nv_link_counters *more)
{
    nv_link_counters_add_copies(sum, more, 1);
}

nv_link_counters nv_link_counters_scale(const nv_link_counters *counters, double factor);

/* The part of a bundle's counters that falls to one of its `width` links. The parts add up to the whole. */
nv_link_counters nv_link_counters_share(const nv_link_counters *bundle, uint32_t member, uint32_t width);

#endif
