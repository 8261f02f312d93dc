#include "network/errors/arq.h"

#include <math.h>

/* A train with more failures than this ahead of it draws their number instead of meeting each. */
static const double MANY_FAILURES = 32;

static bool uses_plr(const nv_link_spec *spec)
{
    return spec->plr && spec->fec.n > 0; /* it is the decoder that tells of a bad codeword */
}

static uint32_t attempts_allowed(const nv_link_spec *spec)
{
    return spec->arq || uses_plr(spec) ? spec->retry_limit : 1;
}

/* From the end of a damaged packet to its resend. */
static int64_t detection_ps(const nv_link_spec *spec)
{
    return spec->arq && !uses_plr(spec) ? spec->ack_timeout_ps : 2 * spec->delay_ps;
}

static double loss_chance(const nv_odds *odds, double failure, double size_bits)
{
    return failure >= 1 ? 1 : -expm1(ceil(size_bits / odds->codeword_bits) * log1p(-failure));
}

/* The mean number of packets that get through from one failure to the next. Each starts where the last
 * ended, so small packets share the risk of a codeword. */
static double packets_between_failures(const nv_odds *odds, double failure, double packet_bits)
{
    if (failure <= 0)
        return INFINITY;
    double sum = 0;
    double reaching = 1;
    for (int packet = 1; packet <= 64; packet++) {
        reaching = 1 - loss_chance(odds, failure, packet * packet_bits);
        sum += reaching;
    }
    return reaching > 0 ? sum + reaching / expm1(-packet_bits / odds->codeword_bits * log1p(-failure)) : sum;
}

static double ack_loss_chance(const nv_odds *odds)
{
    return odds->spec->arq ? loss_chance(odds, odds->failure, 8.0 * (double)odds->spec->flit_bytes) : 0;
}

static void draw_next_lost_ack(nv_arq *arq)
{
    double chance = ack_loss_chance(arq->noise.odds);
    double acks = nv_random_exponential(&arq->noise.random, chance > 0 ? -1 / log1p(-chance) : INFINITY);
    arq->acks_until_loss = (uint64_t)fmin(acks, 0x1p62);
}

nv_arq nv_arq_start(const nv_odds *odds, uint32_t replay_packets, uint64_t seed, uint64_t element)
{
    nv_arq arq = {.noise = nv_noise_start(odds, seed, element), .replay_packets = replay_packets};
    if (replay_packets > 0)
        arq.acknowledged_ps = NV_NEW(int64_t, replay_packets);
    draw_next_lost_ack(&arq);
    return arq;
}

void nv_arq_change(nv_arq *arq, const nv_odds *odds, nv_link_counters *counters)
{
    nv_noise_change(&arq->noise, odds, counters);
    draw_next_lost_ack(arq);
}

void nv_arq_free(nv_arq *arq)
{
    free(arq->acknowledged_ps);
}

uint64_t nv_arq_calm_repeats(const nv_arq *arq, uint64_t packets, double wire_bytes, uint64_t limit)
{
    if (nv_arq_is_calm(arq, limit * packets, (double)limit * wire_bytes))
        return limit;
    if (!nv_arq_is_calm(arq, packets, wire_bytes))
        return 0;
    double clean = floor((arq->noise.clean_bits - arq->noise.sent_bits) / (8 * wire_bytes));
    return NV_MIN((uint64_t)fmin(clean, (double)limit), arq->acks_until_loss / packets);
}

/* One transmission's working figures. */
typedef struct {
    nv_arq *arq;
    const nv_link_spec *spec;
    const nv_transmission *sent;
    nv_link_counters *counters;
    double packet_bits;
    int64_t packet_ps;
    int64_t retry_ps;
    uint64_t failures;
} attempt;

/* The rest of a long train at once. Returns the packets that get through. */
static uint64_t draw_failures(attempt *at, uint64_t packets, double packets_per_failure,
                              double give_up_chance)
{
    nv_noise *noise = &at->arq->noise;
    double through = (double)packets;
    if (give_up_chance > 0)
        through =
            fmin(through, floor(nv_random_exponential(&noise->random, packets_per_failure / give_up_chance)));
    double mean = through / packets_per_failure;
    double deviation = sqrt(mean * (1 + 1 / packets_per_failure));
    double failures = fmax(0, round(mean + deviation * nv_random_normal(&noise->random)));
    if (through < (double)packets)
        failures += attempts_allowed(at->spec);
    nv_noise_fail_many(noise, failures);
    at->failures += (uint64_t)failures;
    return (uint64_t)through;
}

/* Meets each failure in turn. Returns the packets that get through. */
static uint64_t meet_failures(attempt *at)
{
    nv_noise *noise = &at->arq->noise;
    const nv_odds *odds = noise->odds;
    uint64_t packets = at->sent->framing.packets;
    uint32_t allowed = at->sent->may_give_up ? attempts_allowed(at->spec) : UINT32_MAX;
    uint64_t through = 0;
    for (uint32_t in_a_row = 0; in_a_row < allowed;) {
        double clean = floor((noise->clean_bits - noise->sent_bits) / at->packet_bits);
        uint64_t passed = (uint64_t)fmin(fmax(clean, 0), (double)(packets - through));
        noise->sent_bits += (double)passed * at->packet_bits;
        through += passed;
        if (through == packets)
            break;
        in_a_row = passed > 0 ? 1 : in_a_row + 1;
        at->failures++;
        nv_noise_fail(noise, (double)at->retry_ps * at->sent->rate_gbs / 125);

        double ahead = (double)(packets - through) * at->packet_bits / odds->codeword_bits * odds->failure;
        if (at->failures == 1 && !odds->in_runs && ahead > MANY_FAILURES && packets > 1) {
            double again = loss_chance(odds, odds->failure, at->packet_bits);
            double fatal = pow(again, allowed - 1.0);
            if (fatal < 0.01)
                return through + draw_failures(at, packets - through,
                                               packets_between_failures(odds, odds->failure, at->packet_bits),
                                               fatal * (1 - again));
        }
    }
    return through;
}

/* Each failure dooms the packets sent before it is noticed, if there are any. Those still to come pay when
 * they take their turn. */
static void count_resends(attempt *at, uint64_t through)
{
    nv_arq *arq = at->arq;
    uint64_t in_flight = (uint64_t)(detection_ps(at->spec) / at->packet_ps);
    uint64_t held = (uint64_t)(8.0 * (double)at->spec->replay_bytes / at->packet_bits);
    uint64_t doomed = NV_MIN(in_flight, NV_MAX(held, 1) - 1);
    if (!at->sent->queued || doomed == 0)
        arq->discards_owed = 0;

    uint64_t owed = arq->discards_owed + (through > 1 ? at->failures * doomed : 0);
    double paid_share = (double)through / at->sent->width / (double)NV_MAX(doomed, 1);
    uint64_t discards = paid_share >= 1 ? owed : (uint64_t)ceil((double)owed * paid_share);
    arq->discards_owed += at->failures * doomed - discards;

    uint64_t damaged =
        at->failures + (discards > 0 ? nv_noise_discard(&arq->noise, discards, at->packet_bits) : 0);
    at->counters->packets += at->failures + discards;
    if (uses_plr(at->spec))
        at->counters->plr_retries += at->failures;
    else
        at->counters->crc_errors += damaged;
    if (attempts_allowed(at->spec) > 1)
        at->counters->replays += at->failures;
}

/* Settles an earlier lost ACK, and returns when this transmission can start. */
static int64_t start_after_lost_ack(attempt *at, int64_t start_ps)
{
    nv_arq *arq = at->arq;
    int64_t timeout_ps = arq->unacknowledged_ps + at->spec->ack_timeout_ps;
    int64_t covered_ps = start_ps + at->packet_ps + 2 * at->spec->delay_ps;
    arq->unacknowledged_ps = 0;
    if (covered_ps <= timeout_ps)
        return start_ps;
    at->counters->replays++;
    at->counters->packets++; /* a duplicate, which the receiver knows by its sequence number */
    return start_ps < timeout_ps ? start_ps : NV_MAX(start_ps, timeout_ps + at->packet_ps);
}

/* Returns whether the last packet's ACK is among the lost. */
static bool lose_acks(attempt *at, uint64_t acks)
{
    nv_arq *arq = at->arq;
    if (acks <= arq->acks_until_loss) {
        arq->acks_until_loss -= acks;
        return false;
    }
    uint64_t later = acks - arq->acks_until_loss - 1;
    at->counters->acks_lost +=
        1 + nv_random_binomial(&arq->noise.counting, later, ack_loss_chance(arq->noise.odds));
    draw_next_lost_ack(arq);
    return later == 0;
}

nv_arq_result nv_arq_send(nv_arq *arq, const nv_transmission *sent, nv_link_counters *counters)
{
    double packet_bytes = sent->framing.wire_bytes / (double)sent->framing.packets;
    attempt at = {.arq = arq,
                  .spec = arq->noise.odds->spec,
                  .sent = sent,
                  .counters = counters,
                  .packet_bits = 8 * packet_bytes,
                  .packet_ps = NV_MAX(nv_transfer_ps(packet_bytes, sent->rate_gbs), 1)};
    at.retry_ps = at.packet_ps + detection_ps(at.spec);

    int64_t *slot =
        arq->replay_packets > 0 ? &arq->acknowledged_ps[arq->sequence++ % arq->replay_packets] : NULL;
    int64_t start_ps = slot ? NV_MAX(sent->start_ps, *slot) : sent->start_ps;
    if (arq->unacknowledged_ps != 0)
        start_ps = start_after_lost_ack(&at, start_ps);

    nv_arq_result result = {
        .packets = meet_failures(&at), .wait_ps = start_ps - sent->start_ps, .retry_ps = at.retry_ps};
    result.lost_ps = nv_round_ps((double)at.failures * (double)at.retry_ps);
    count_resends(&at, result.packets);

    int64_t end_ps = start_ps + (result.lost_ps + (int64_t)result.packets * at.packet_ps) / sent->width;
    bool ack_lost = lose_acks(&at, result.packets);
    if (ack_lost)
        arq->unacknowledged_ps = end_ps;
    if (slot) {
        int64_t next_ack_ps = arq->replay_packets > 1 ? at.packet_ps : at.retry_ps;
        *slot = end_ps + 2 * at.spec->delay_ps + (ack_lost ? next_ack_ps : 0);
    }
    return result;
}

nv_arq_means nv_arq_expect(const nv_odds *odds, nv_engine engine, double rate_gbs)
{
    const nv_link_spec *spec = odds->spec;
    double packet_bits = 8 * nv_frame(spec, engine, nv_packet_bytes(spec, engine)).wire_bytes;
    double retry_bits = packet_bits + (double)detection_ps(spec) * rate_gbs / 125;
    double failures = 1 / packets_between_failures(odds, odds->failure, packet_bits);
    double again = loss_chance(odds, odds->failure, packet_bits);
    if (odds->in_runs) {
        double in_burst = loss_chance(odds, odds->burst_failure, packet_bits);
        double hit = loss_chance(odds, odds->burst_failure, odds->burst.length_bits);
        double stays = nv_burst_chance(&odds->burst, true, retry_bits);
        again = stays * in_burst + (1 - stays) * again;
        failures += hit * packet_bits / odds->burst.gap_bits / fmax(1 - again, 1e-9);
    }
    double first_failures = again < 1 ? fmin(failures * (1 - again), 1) : 1;
    return (nv_arq_means){.goodput_share = 1 / (1 + failures * retry_bits / packet_bits),
                          .failures_per_packet = failures,
                          .give_ups_per_packet = first_failures * pow(again, attempts_allowed(spec) - 1.0)};
}
