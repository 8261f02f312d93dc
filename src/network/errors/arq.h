/* A link's retry protocol: go-back-N over a finite replay buffer.
 *
 * A damaged packet fails its CRC and earns no ACK, and the receiver discards those after it, whose sequence
 * numbers are then out of order. When the time-out expires the sender goes back and resends them all.
 * Physical-layer retry asks for the bad codeword at once, so it waits only a round trip. ACKs are
 * cumulative: a lost one costs a resend only if no later one arrives within the time-out.
 *
 * The link sends in order, so each packet's fate is worked out when it takes its turn. */
#ifndef NV_NETWORK_ERRORS_ARQ_H
#define NV_NETWORK_ERRORS_ARQ_H

#include "network/errors/error_process.h"
#include "network/framing.h"

typedef struct {
    nv_error_process errors;
    uint64_t acks_until_loss;
    int64_t unacknowledged_ps; /* when the packet whose ACK was lost ended, or 0 */
    uint64_t pending_discards; /* resends of packets that have yet to take their turn */
    /* NULL unless the replay buffer can fill: when each packet in it is acknowledged, by sequence number. */
    int64_t *acknowledged_ps;
    uint32_t replay_packets;
    uint64_t sequence;
    /* How often its errors so far would on average have reached the retry limit, leaving bursts aside. */
    double give_up_risk;
    bool gives_up_next; /* on its next packet, which stands for one that was skipped */
} nv_arq;

/* Packets that are ready to go back to back. */
typedef struct {
    nv_framing framing;
    double rate_gbs; /* of one link */
    uint32_t width;  /* links that share them */
    int64_t start_ps;
    bool queued;      /* they follow the previous packet without a gap */
    bool may_give_up; /* at the retry limit */
} nv_transmission;

typedef struct {
    uint64_t packets; /* that got through; fewer than were sent if the link gave up on the next */
    int64_t wait_ps;  /* before the first could start */
    int64_t lost_ps;  /* to time-outs and resends, summed over the links */
    int64_t retry_ps; /* lost each time that a link went back */
} nv_arq_result;

/* `replay_packets` is how many the replay buffer holds, or 0 if it never fills. Release with nv_arq_free. */
nv_arq nv_arq_start(const nv_error_model *model, uint32_t replay_packets, uint64_t seed, uint64_t element);
void nv_arq_change(nv_arq *arq, const nv_error_model *model, nv_link_counters *counters);
void nv_arq_free(nv_arq *arq);

/* Whether these packets can go with no error, lost ACK or wait, and so by nv_arq_pass. */
static inline bool nv_arq_is_clear(const nv_arq *arq, uint64_t packets, double wire_bytes)
{
    return arq->errors.sent_bits + 8 * wire_bytes <= arq->errors.clean_bits &&
           packets <= arq->acks_until_loss && arq->unacknowledged_ps == 0 && arq->pending_discards == 0 &&
           arq->replay_packets == 0;
}

/* How many times in a row nv_arq_is_clear would hold for such packets, up to `limit`. */
uint64_t nv_arq_clear_repeats(const nv_arq *arq, uint64_t packets, double wire_bytes, uint64_t limit);

/* Sends packets for which nv_arq_is_clear holds. */
static inline void nv_arq_pass(nv_arq *arq, uint64_t packets, double wire_bytes)
{
    arq->errors.sent_bits += 8 * wire_bytes;
    arq->acks_until_loss -= packets;
}

/* Sends any packets. It counts errors and resends; the caller counts the packets that get through. */
nv_arq_result nv_arq_send(nv_arq *arq, const nv_transmission *sent, nv_link_counters *counters);

/* Counts the errors and resends of packets that are skipped, none of which is given up, and returns the time
 * that the links lose to them. */
int64_t nv_arq_skip(nv_arq *arq, const nv_transmission *sent, nv_link_counters *counters);

/* Adds the `give_up_risk` of skipped packets, which is below 1, and draws `gives_up_next`. */
void nv_arq_take_risk(nv_arq *arq, double risk);

/* What errors cost a link that sends full packets without a pause, on average. */
typedef struct {
    double goodput_share;       /* of its rate */
    double retry_ps;            /* that one failure costs */
    double failures_per_packet; /* that gets through */
    double give_ups_per_packet; /* at the retry limit */
} nv_arq_means;

nv_arq_means nv_arq_expect(const nv_error_model *model, nv_engine engine, double rate_gbs);

/* Whether a link that carried all of this load would have more than a negligible chance to reach its retry
 * limit. */
bool nv_arq_may_give_up(const nv_error_model *model, nv_load load);

#endif
