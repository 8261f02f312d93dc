/* Works out what errors, time-outs and resends cost a transmission, exactly or on average. */
#include "network/errors/arq.h"

#include <math.h>

static const double PS_PER_BIT_AT_1_GBS = 125;
/* A train that expects more failures than this draws their number instead of walking through each. */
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

/* The chance that `size_bits` are hit, if each codeword fails with chance `failure`. */
static double loss_chance(const nv_error_model *model, double failure, double size_bits)
{
    return failure >= 1 ? 1 : -expm1(ceil(size_bits / model->codeword_bits) * log1p(-failure));
}

/* The mean number of packets that get through from one failure to the next. Each starts where the last
 * ended, so small packets share the risk of a codeword. */
static double packets_between_failures(const nv_error_model *model, double failure, double packet_bits)
{
    if (failure <= 0)
        return INFINITY;
    double sum = 0;
    double reaching = 1;
    for (int packet = 1; packet <= 64; packet++) {
        reaching = 1 - loss_chance(model, failure, packet * packet_bits);
        sum += reaching;
    }
    return reaching > 0 ? sum + reaching / expm1(-packet_bits / model->codeword_bits * log1p(-failure)) : sum;
}

static double ack_loss_chance(const nv_error_model *model)
{
    return model->spec->arq ? loss_chance(model, model->failure, 8.0 * (double)model->spec->flit_bytes) : 0;
}

static void draw_next_lost_ack(nv_arq *arq)
{
    double chance = ack_loss_chance(arq->errors.model);
    double acks = nv_random_exponential(&arq->errors.random, chance > 0 ? -1 / log1p(-chance) : INFINITY);
    arq->acks_until_loss = (uint64_t)fmin(acks, 0x1p62);
}

nv_arq nv_arq_start(const nv_error_model *model, uint32_t replay_packets, uint64_t seed, uint64_t element)
{
    nv_arq arq = {.errors = nv_errors_start(model, seed, element), .replay_packets = replay_packets};
    if (replay_packets > 0)
        arq.acknowledged_ps = NV_NEW(int64_t, replay_packets);
    draw_next_lost_ack(&arq);
    return arq;
}

void nv_arq_change(nv_arq *arq, const nv_error_model *model, nv_link_counters *counters)
{
    nv_errors_change(&arq->errors, model, counters);
    arq->gives_up_next = false;
    draw_next_lost_ack(arq);
}

void nv_arq_free(nv_arq *arq)
{
    free(arq->acknowledged_ps);
}

uint64_t nv_arq_clear_repeats(const nv_arq *arq, uint64_t packets, double wire_bytes, uint64_t limit)
{
    if (nv_arq_is_clear(arq, limit * packets, (double)limit * wire_bytes))
        return limit;
    if (!nv_arq_is_clear(arq, packets, wire_bytes))
        return 0;
    double clean = floor((arq->errors.clean_bits - arq->errors.sent_bits) / (8 * wire_bytes));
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
} send_state;

/* Draws the failures in the rest of a long train at once. Returns the packets that get through. */
static uint64_t draw_failures(send_state *state, uint64_t packets, double packets_per_failure,
                              double give_up_chance)
{
    nv_error_process *errors = &state->arq->errors;
    double through = (double)packets;
    if (give_up_chance > 0)
        through = fmin(through,
                       floor(nv_random_exponential(&errors->random, packets_per_failure / give_up_chance)));
    double mean = through / packets_per_failure;
    double deviation = sqrt(mean * (1 + 1 / packets_per_failure));
    double failures = fmax(0, round(mean + deviation * nv_random_normal(&errors->random)));
    if (through < (double)packets)
        failures += attempts_allowed(state->spec);
    nv_errors_fail_many(errors, failures);
    state->failures += (uint64_t)failures;
    return (uint64_t)through;
}

/* Walks from failure to failure. Returns the packets that get through. */
static uint64_t walk_failures(send_state *state)
{
    nv_error_process *errors = &state->arq->errors;
    const nv_error_model *model = errors->model;
    uint64_t packets = state->sent->framing.packets;
    uint32_t allowed = state->sent->may_give_up ? attempts_allowed(state->spec) : UINT32_MAX;
    if (state->arq->gives_up_next) {
        state->arq->gives_up_next = false;
        state->failures = attempts_allowed(state->spec);
        nv_errors_fail(errors, 0);
        return 0;
    }
    uint64_t through = 0;
    for (uint32_t in_a_row = 0; in_a_row < allowed;) {
        double clean = floor((errors->clean_bits - errors->sent_bits) / state->packet_bits);
        uint64_t passed = (uint64_t)fmin(fmax(clean, 0), (double)(packets - through));
        errors->sent_bits += (double)passed * state->packet_bits;
        through += passed;
        if (through == packets)
            break;
        in_a_row = passed > 0 ? 1 : in_a_row + 1;
        state->failures++;
        nv_errors_fail(errors, (double)state->retry_ps * state->sent->rate_gbs / PS_PER_BIT_AT_1_GBS);

        double ahead =
            (double)(packets - through) * state->packet_bits / model->codeword_bits * model->failure;
        if (state->failures == 1 && !model->explicit_bursts && ahead > MANY_FAILURES && packets > 1) {
            double retry_fails = loss_chance(model, model->failure, state->packet_bits);
            double fatal = pow(retry_fails, allowed - 1.0);
            if (fatal < 0.01)
                return through +
                       draw_failures(state, packets - through,
                                     packets_between_failures(model, model->failure, state->packet_bits),
                                     fatal * (1 - retry_fails));
        }
    }
    return through;
}

/* After each failure, the receiver discards the packets that follow until the sender goes back. Those of them
 * that belong to later transmissions stay pending, and are counted with those. */
static void count_resends(send_state *state, uint64_t through)
{
    nv_arq *arq = state->arq;
    uint64_t in_flight = (uint64_t)(detection_ps(state->spec) / state->packet_ps);
    uint64_t held = (uint64_t)(8.0 * (double)state->spec->replay_bytes / state->packet_bits);
    uint64_t discarded_each = NV_MIN(in_flight, NV_MAX(held, 1) - 1);
    if (!state->sent->queued || discarded_each == 0)
        arq->pending_discards = 0;

    uint64_t pending = arq->pending_discards + (through > 1 ? state->failures * discarded_each : 0);
    double resent_share = (double)through / state->sent->width / (double)NV_MAX(discarded_each, 1);
    uint64_t discards = resent_share >= 1 ? pending : (uint64_t)ceil((double)pending * resent_share);
    arq->pending_discards += state->failures * discarded_each - discards;

    uint64_t damaged =
        state->failures + (discards > 0 ? nv_errors_discard(&arq->errors, discards, state->packet_bits) : 0);
    state->counters->packets += state->failures + discards;
    if (uses_plr(state->spec))
        state->counters->plr_retries += state->failures;
    else
        state->counters->crc_errors += damaged;
    if (attempts_allowed(state->spec) > 1)
        state->counters->replays += state->failures;
}

/* An earlier lost ACK causes a replay unless this transmission's ACK covers it in time. Returns when this
 * transmission can start. */
static int64_t start_after_lost_ack(send_state *state, int64_t start_ps)
{
    nv_arq *arq = state->arq;
    int64_t timeout_ps = arq->unacknowledged_ps + state->spec->ack_timeout_ps;
    int64_t covered_ps = start_ps + state->packet_ps + 2 * state->spec->delay_ps;
    arq->unacknowledged_ps = 0;
    if (covered_ps <= timeout_ps)
        return start_ps;
    state->counters->replays++;
    state->counters->packets++; /* a duplicate, which the receiver knows by its sequence number */
    return start_ps < timeout_ps ? start_ps : NV_MAX(start_ps, timeout_ps + state->packet_ps);
}

/* Counts the lost ones among the next `acks`. Returns whether the last packet's ACK is among the lost. */
static bool lose_acks(send_state *state, uint64_t acks)
{
    nv_arq *arq = state->arq;
    if (acks <= arq->acks_until_loss) {
        arq->acks_until_loss -= acks;
        return false;
    }
    uint64_t later = acks - arq->acks_until_loss - 1;
    state->counters->acks_lost +=
        1 + nv_random_binomial(&arq->errors.counting, later, ack_loss_chance(arq->errors.model));
    draw_next_lost_ack(arq);
    return later == 0;
}

/* Of the failures, those that are a packet's first, and then go on until the limit. */
static double expected_give_ups(const send_state *state)
{
    const nv_error_model *model = state->arq->errors.model;
    double again = loss_chance(model, model->failure, state->packet_bits);
    return (double)state->failures * (1 - again) * pow(again, attempts_allowed(state->spec) - 1.0);
}

nv_arq_result nv_arq_send(nv_arq *arq, const nv_transmission *sent, nv_link_counters *counters)
{
    double packet_bytes = sent->framing.wire_bytes / (double)sent->framing.packets;
    send_state state = {.arq = arq,
                        .spec = arq->errors.model->spec,
                        .sent = sent,
                        .counters = counters,
                        .packet_bits = 8 * packet_bytes,
                        .packet_ps = NV_MAX(nv_transfer_ps(packet_bytes, sent->rate_gbs), 1)};
    state.retry_ps = state.packet_ps + detection_ps(state.spec);

    int64_t *slot =
        arq->replay_packets > 0 ? &arq->acknowledged_ps[arq->sequence++ % arq->replay_packets] : NULL;
    int64_t start_ps = slot ? NV_MAX(sent->start_ps, *slot) : sent->start_ps;
    if (arq->unacknowledged_ps != 0)
        start_ps = start_after_lost_ack(&state, start_ps);

    nv_arq_result result = {
        .packets = walk_failures(&state), .wait_ps = start_ps - sent->start_ps, .retry_ps = state.retry_ps};
    result.lost_ps = nv_round_ps((double)state.failures * (double)state.retry_ps);
    count_resends(&state, result.packets);
    if (sent->may_give_up && state.failures > 0)
        arq->give_up_risk += expected_give_ups(&state);

    int64_t end_ps = start_ps + (result.lost_ps + (int64_t)result.packets * state.packet_ps) / sent->width;
    bool ack_lost = lose_acks(&state, result.packets);
    if (ack_lost)
        arq->unacknowledged_ps = end_ps;
    if (slot) {
        int64_t next_ack_ps = arq->replay_packets > 1 ? state.packet_ps : state.retry_ps;
        *slot = end_ps + 2 * state.spec->delay_ps + (ack_lost ? next_ack_ps : 0);
    }
    return result;
}

int64_t nv_arq_skip(nv_arq *arq, const nv_transmission *sent, nv_link_counters *counters)
{
    int64_t unacknowledged_ps = arq->unacknowledged_ps; /* it belongs to the packets that stay pending */
    arq->unacknowledged_ps = 0;
    int64_t lost_ps = nv_arq_send(arq, sent, counters).lost_ps;
    arq->unacknowledged_ps = unacknowledged_ps;
    return lost_ps;
}

void nv_arq_take_risk(nv_arq *arq, double risk)
{
    arq->give_up_risk += risk;
    if (risk <= 0 || nv_random_uniform(&arq->errors.random) >= risk)
        return;
    arq->gives_up_next = true;
    arq->errors.clean_bits = arq->errors.sent_bits;
}

nv_arq_means nv_arq_expect(const nv_error_model *model, nv_engine engine, double rate_gbs)
{
    const nv_link_spec *spec = model->spec;
    double packet_bits = 8 * nv_frame(spec, engine, nv_packet_bytes(spec, engine)).wire_bytes;
    double retry_bits = packet_bits + (double)detection_ps(spec) * rate_gbs / PS_PER_BIT_AT_1_GBS;
    double failures = 1 / packets_between_failures(model, model->failure, packet_bits);
    double retry_fails = loss_chance(model, model->failure, packet_bits);
    if (model->explicit_bursts) {
        double in_burst = loss_chance(model, model->burst_failure, packet_bits);
        double hit = loss_chance(model, model->burst_failure, model->burst.length_bits);
        double stays = nv_burst_chance(&model->burst, true, retry_bits);
        retry_fails = stays * in_burst + (1 - stays) * retry_fails;
        failures += hit * packet_bits / model->burst.gap_bits / fmax(1 - retry_fails, 1e-9);
    }
    double first_failures = retry_fails < 1 ? fmin(failures * (1 - retry_fails), 1) : 1;
    return (nv_arq_means){.goodput_share = 1 / (1 + failures * retry_bits / packet_bits),
                          .retry_ps = retry_bits * PS_PER_BIT_AT_1_GBS / rate_gbs,
                          .failures_per_packet = failures,
                          .give_ups_per_packet =
                              first_failures * pow(retry_fails, attempts_allowed(spec) - 1.0)};
}

bool nv_arq_may_give_up(const nv_error_model *model, nv_load load)
{
    static const double NEGLIGIBLE_CHANCE = 1e-6;
    const nv_link_spec *spec = model->spec;
    double packets = 1 + load.message_hops + load.byte_hops / (double)spec->sm_payload_bytes;
    /* The slowest link is the one whose retries stay longest inside a burst. */
    double chance = fmax(nv_arq_expect(model, NV_ENGINE_COPY, nv_link_gbs(spec, 1)).give_ups_per_packet,
                         nv_arq_expect(model, NV_ENGINE_SM, nv_link_gbs(spec, 1)).give_ups_per_packet);
    return packets * chance > NEGLIGIBLE_CHANCE;
}
