#include "network/flow/links.h"

#include <math.h>
#include <string.h>

/* Expected trips to the retry limit on one wire, beyond which a mean no longer describes the run. */
static const double give_up_limit = 0.1;
/* SimGrid needs a rate above zero, even for a link that nothing is sent on. */
static const double least_gbs = 1e-12;

void nv_wires_init(nv_wires *wires, const nv_topology *topology, const nv_link_condition *conditions,
                   nv_flow_model *model)
{
    *wires = (nv_wires){
        .topology = topology, .model = model, .bundling = nv_bundle_links(topology, conditions, true)};
    uint32_t count = wires->bundling.bundles.count;
    wires->conditions = NV_NEW(nv_link_condition, count);
    wires->wire_of = NV_NEW(uint32_t, 2 * (size_t)count);
    memset(wires->wire_of, 0xff, 2 * (size_t)count * sizeof(uint32_t));
    for (uint32_t bundle = 0; bundle < count; bundle++)
        wires->conditions[bundle] = conditions[wires->bundling.bundles.items[bundle].link];
}

void nv_wires_free(nv_wires *wires)
{
    nv_bundling_free(&wires->bundling);
    free(wires->conditions);
    free(wires->wire_of);
    free(wires->wires.items);
}

static const nv_link *link_of(const nv_wires *wires, const nv_wire *wire)
{
    return &wires->topology->links[nv_wire_link(wires, wire)];
}

static double line_gbs(const nv_wires *wires, const nv_wire *wire)
{
    return nv_direction_gbs(link_of(wires, wire)->spec, NV_MAX(wires->conditions[wire->bundle].lanes, 1),
                            wire->direction);
}

/* The share of the line that a buffer of packets fills when it must last a round trip. */
static double window_share(uint64_t buffer_bytes, double packet_bytes, double rate_gbs, int64_t round_trip_ps)
{
    double packets = fmax(1, floor((double)buffer_bytes / packet_bytes));
    return fmin(1, packets * packet_bytes / (packet_bytes + rate_gbs * (double)round_trip_ps / 1000));
}

static void rate_engine(const nv_wires *wires, nv_wire *wire, nv_engine engine)
{
    const nv_link *link = link_of(wires, wire);
    const nv_link_spec *spec = link->spec;
    const nv_device *far = &wires->topology->devices[link->ends[1 - wire->direction]];
    nv_wire_engine *own = &wire->engines[engine];
    double rate_gbs = line_gbs(wires, wire);
    double payload_bytes = (double)nv_packet_bytes(spec, engine);
    double packet_bytes = nv_frame(spec, engine, nv_packet_bytes(spec, engine)).wire_bytes;
    int64_t credit_trip_ps = 2 * spec->delay_ps + (nv_device_forwards(far->kind) ? far->spec->latency_ps : 0);
    own->window_share = window_share(spec->buffer_bytes, packet_bytes, rate_gbs, credit_trip_ps);
    if (spec->arq)
        own->window_share = fmin(
            own->window_share, window_share(spec->replay_bytes, packet_bytes, rate_gbs, 2 * spec->delay_ps));
    own->errors = nv_arq_expect(&wire->odds, engine, rate_gbs);
    double slowdown = 1 / own->window_share + 1 / own->errors.goodput_share - 1;
    double bundle_gbs = rate_gbs * wires->bundling.bundles.items[wire->bundle].width;
    bool up = nv_link_carries(wires->conditions[wire->bundle].service);
    own->payload_gbs = up ? fmax(bundle_gbs / slowdown * payload_bytes / packet_bytes, least_gbs) : 0;
}

static const nv_wire *find_wire(const nv_wires *wires, uint32_t bundle, uint32_t direction)
{
    uint32_t index = wires->wire_of[2 * bundle + direction];
    return index == NV_NONE ? NULL : &wires->wires.items[index];
}

/* SimGrid charges every flow on a link alike, so the link's rate is that of its usual packets, and flows of
 * other packets are scaled to match. */
static void rate_wire(nv_wires *wires, nv_wire *wire)
{
    const nv_link_spec *spec = link_of(wires, wire)->spec;
    const nv_link_condition *condition = &wires->conditions[wire->bundle];
    /* Odds take a while to work out, and most wires are like the one before. */
    if (wire > wires->wires.items && nv_odds_apply(&wire[-1].odds, spec, condition))
        wire->odds = wire[-1].odds;
    else
        wire->odds = nv_odds_of(spec, condition);
    for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++)
        rate_engine(wires, wire, engine);
    if (spec->half_duplex && wire->direction == 1) {
        wire->model_link = find_wire(wires, wire->bundle, 0)->model_link;
        wire->model_gbs = find_wire(wires, wire->bundle, 0)->model_gbs;
        return;
    }
    nv_engine usual = spec->kind == NV_LINK_NVLINK ? NV_ENGINE_SM : NV_ENGINE_COPY;
    wire->model_gbs = fmax(wire->engines[usual].payload_gbs, least_gbs);
    if (wire->model_link == NV_NONE)
        wire->model_link = nv_flow_model_add_link(wires->model, wire->model_gbs);
    else
        nv_flow_model_set_rate(wires->model, wire->model_link, wire->model_gbs);
}

uint32_t nv_wires_open(nv_wires *wires, uint32_t bundle, uint32_t direction)
{
    bool shared = wires->topology->links[wires->bundling.bundles.items[bundle].link].spec->half_duplex;
    for (uint32_t opened = shared ? 0 : direction; opened <= direction; opened++) {
        if (find_wire(wires, bundle, opened))
            continue;
        wires->wire_of[2 * bundle + opened] = wires->wires.count;
        NV_PUSH(wires->wires, (nv_wire){.bundle = bundle, .direction = opened, .model_link = NV_NONE});
        rate_wire(wires, &wires->wires.items[wires->wires.count - 1]);
    }
    return wires->wire_of[2 * bundle + direction];
}

static uint64_t whole(double count)
{
    return (uint64_t)fmin(count + 0.5, 0x1p63);
}

static void count_codewords(const nv_wire *wire, double sent_bytes, nv_link_counters *counters)
{
    double codewords = 8 * sent_bytes / wire->odds.codeword_bits;
    double survivors = codewords * (1 - wire->odds.failure);
    counters->fec_codewords += whole(codewords);
    counters->fec_uncorrectable += whole(codewords - survivors);
    for (size_t bin = 0; bin < NV_FEC_BINS; bin++) {
        uint64_t count = whole(survivors * wire->odds.corrected[bin]);
        counters->fec_histogram[bin] += count;
        counters->fec_corrected += bin > 0 ? count : 0;
    }
}

/* The counters of the whole bundle. */
static nv_link_counters count_wire(const nv_wires *wires, const nv_wire *wire)
{
    const nv_link_spec *spec = link_of(wires, wire)->spec;
    nv_link_counters counters = wire->settled;
    for (const nv_wire_engine *own = wire->engines; own < wire->engines + NV_ENGINE_COUNT; own++) {
        if (own->load.packets == 0)
            continue;
        double busy_ps = own->load.wire_bytes * 1000 / line_gbs(wires, wire);
        uint64_t failures = whole(own->load.packets * own->errors.failures_per_packet);
        counters.packets += whole(own->load.packets / own->errors.goodput_share);
        counters.payload_bytes += whole(own->load.payload_bytes);
        counters.wire_bytes += whole(own->load.wire_bytes);
        counters.busy_ps += whole(busy_ps);
        counters.stall_ps += whole(busy_ps / own->window_share - busy_ps);
        counters.replay_ps += whole(busy_ps / own->errors.goodput_share - busy_ps);
        counters.replays += failures;
        *(spec->plr && spec->fec.n > 0 ? &counters.plr_retries : &counters.crc_errors) += failures;
        if (spec->fec.n > 0)
            count_codewords(wire, own->load.wire_bytes / own->errors.goodput_share, &counters);
    }
    return counters;
}

void nv_wires_change(nv_wires *wires, uint32_t link, const nv_link_condition *condition)
{
    uint32_t bundle = wires->bundling.of_link[link].bundle;
    const uint32_t *pair = &wires->wire_of[2 * bundle];
    for (uint32_t direction = 0; direction < 2; direction++) {
        if (pair[direction] == NV_NONE)
            continue;
        nv_wire *wire = &wires->wires.items[pair[direction]];
        wire->settled = count_wire(wires, wire);
        memset(wire->engines, 0, sizeof wire->engines);
    }
    wires->conditions[bundle] = *condition;
    for (uint32_t direction = 0; direction < 2; direction++) {
        if (pair[direction] != NV_NONE)
            rate_wire(wires, &wires->wires.items[pair[direction]]);
    }
}

bool nv_wires_admit(const nv_wires *wires, uint32_t wire, nv_engine engine, double size_bytes,
                    nv_error *error)
{
    const nv_wire *taken = &wires->wires.items[wire];
    const nv_wire_engine *own = &taken->engines[engine];
    double packets = own->load.packets + ceil(size_bytes / (double)nv_packet_bytes(taken->odds.spec, engine));
    bool bursts = taken->odds.burst.ber > 0;
    if (!bursts && packets * own->errors.give_ups_per_packet < give_up_limit)
        return true;
    nv_text name = {0};
    nv_link_name(wires->topology, nv_wire_link(wires, taken), &name);
    nv_fail(error, NV_BAD_INPUT,
            "%s: --fidelity flow models only the mean cost of errors, not %s; use --fidelity train",
            nv_text_get(&name), bursts ? "bursts" : "the link recovery that this error rate would set off");
    nv_text_free(&name);
    return false;
}

void nv_wires_carry(nv_wires *wires, uint32_t wire, nv_engine engine, uint64_t size_bytes, double share)
{
    nv_wire *taken = &wires->wires.items[wire];
    nv_framing framing = nv_frame(taken->odds.spec, engine, size_bytes);
    nv_wire_load *load = &taken->engines[engine].load;
    load->packets += share * (double)framing.packets;
    load->payload_bytes += share * (double)framing.payload_bytes;
    load->wire_bytes += share * framing.wire_bytes;
}

void nv_wires_mark(nv_wires *wires)
{
    for (uint32_t i = 0; i < wires->wires.count; i++) {
        for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++)
            wires->wires.items[i].engines[engine].marked_load = wires->wires.items[i].engines[engine].load;
    }
}

static void repeat(double *count, double *marked, uint64_t repeats)
{
    double added = (*count - *marked) * (double)repeats;
    *count += added;
    *marked += added;
}

void nv_wires_repeat(nv_wires *wires, uint64_t repeats)
{
    for (uint32_t i = 0; i < wires->wires.count; i++) {
        for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++) {
            nv_wire_engine *own = &wires->wires.items[i].engines[engine];
            repeat(&own->load.packets, &own->marked_load.packets, repeats);
            repeat(&own->load.payload_bytes, &own->marked_load.payload_bytes, repeats);
            repeat(&own->load.wire_bytes, &own->marked_load.wire_bytes, repeats);
        }
    }
}

void nv_wires_read(const nv_wires *wires, uint32_t link, uint32_t direction, nv_link_counters *counters)
{
    nv_membership member = wires->bundling.of_link[link];
    const nv_wire *wire = find_wire(wires, member.bundle, direction != member.reversed);
    *counters = wire ? count_wire(wires, wire) : (nv_link_counters){0};
    uint64_t width = wires->bundling.bundles.items[member.bundle].width;
    uint64_t counts[sizeof *counters / sizeof(uint64_t)];
    memcpy(counts, counters, sizeof counts);
    for (size_t i = 0; wire && i < NV_COUNT(counts); i++)
        counts[i] = counts[i] / width + (member.member < counts[i] % width);
    memcpy(counters, counts, sizeof counts);
}
