/* Works out each link's rate for flows, and turns what they carried into counters. */
#include "network/flow/links.h"

#include <math.h>
#include <string.h>

/* Expected trips to the retry limit on one link, beyond which a mean no longer describes the run. */
static const double GIVE_UP_LIMIT = 0.1;
/* SimGrid needs a rate above zero, even for a link that nothing is sent on. */
static const double LEAST_GBS = 1e-12;

void nv_flow_links_init(nv_flow_links *links, const nv_link_conditions *conditions, nv_flow_model *model)
{
    *links = (nv_flow_links){
        .topology = conditions->topology, .model = model, .bundling = nv_bundle_links(conditions, true)};
    uint32_t count = links->bundling.bundles.count;
    links->conditions = nv_link_conditions_copy(conditions);
    links->index_of = NV_NEW(uint32_t, 2 * (size_t)count);
    memset(links->index_of, 0xff, 2 * (size_t)count * sizeof(uint32_t));
}

void nv_flow_links_free(nv_flow_links *links)
{
    nv_bundling_free(&links->bundling);
    nv_error_models_free(&links->error_models);
    nv_link_conditions_free(&links->conditions);
    free(links->index_of);
    free(links->all.items);
}

static nv_link first_member(const nv_flow_links *links, const nv_flow_link *link)
{
    return nv_link_at(links->topology, nv_flow_link_member(links, link));
}

static double line_gbs(const nv_flow_links *links, const nv_flow_link *link)
{
    return nv_condition_gbs(first_member(links, link).spec, nv_flow_link_condition(links, link),
                            link->direction);
}

/* The share of the line that a buffer of packets fills when it must last a round trip. */
static double window_share(uint64_t buffer_bytes, double packet_bytes, double rate_gbs, int64_t round_trip_ps)
{
    double packets = fmax(1, floor((double)buffer_bytes / packet_bytes));
    return fmin(1, packets * packet_bytes / (packet_bytes + rate_gbs * (double)round_trip_ps / 1000));
}

static void rate_engine(const nv_flow_links *links, nv_flow_link *link, nv_engine engine)
{
    nv_link member = first_member(links, link);
    const nv_link_spec *spec = member.spec;
    nv_device far = nv_device_at(links->topology, member.ends[1 - link->direction]);
    nv_engine_flows *own = &link->engines[engine];
    double rate_gbs = line_gbs(links, link);
    double payload_bytes = (double)nv_packet_bytes(spec, engine);
    double packet_bytes = nv_frame(spec, engine, nv_packet_bytes(spec, engine)).wire_bytes;
    int64_t credit_trip_ps = 2 * spec->delay_ps + (nv_device_forwards(far.kind) ? far.spec->latency_ps : 0);
    own->window_share = window_share(spec->buffer_bytes, packet_bytes, rate_gbs, credit_trip_ps);
    if (spec->arq)
        own->window_share = fmin(
            own->window_share, window_share(spec->replay_bytes, packet_bytes, rate_gbs, 2 * spec->delay_ps));
    own->errors = nv_arq_expect(link->error_model, engine, rate_gbs);
    double slowdown = 1 / own->window_share + 1 / own->errors.goodput_share - 1;
    double bundle_gbs = rate_gbs * links->bundling.bundles.items[link->bundle].width;
    bool up = nv_link_carries(nv_flow_link_condition(links, link)->service);
    own->payload_gbs = up ? fmax(bundle_gbs / slowdown * payload_bytes / packet_bytes, LEAST_GBS) : 0;
}

static const nv_flow_link *find_link(const nv_flow_links *links, uint32_t bundle, uint32_t direction)
{
    uint32_t index = links->index_of[2 * bundle + direction];
    return index == NV_NONE ? NULL : &links->all.items[index];
}

/* SimGrid charges every flow on a link alike, so the link's rate is that of its usual packets, and flows of
 * other packets are scaled to match. */
static void rate_link(nv_flow_links *links, nv_flow_link *link)
{
    const nv_link_spec *spec = first_member(links, link).spec;
    const nv_link_condition *condition = nv_flow_link_condition(links, link);
    link->error_model = nv_error_model_of(&links->error_models, spec, condition);
    for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++)
        rate_engine(links, link, engine);
    if (spec->half_duplex && link->direction == 1) {
        link->model_link = find_link(links, link->bundle, 0)->model_link;
        link->model_gbs = find_link(links, link->bundle, 0)->model_gbs;
        return;
    }
    nv_engine usual = spec->kind == NV_LINK_NVLINK ? NV_ENGINE_SM : NV_ENGINE_COPY;
    link->model_gbs = fmax(link->engines[usual].payload_gbs, LEAST_GBS);
    if (link->model_link == NV_NONE)
        link->model_link = nv_flow_model_add_link(links->model, link->model_gbs);
    else
        nv_flow_model_set_rate(links->model, link->model_link, link->model_gbs);
}

uint32_t nv_flow_links_open(nv_flow_links *links, uint32_t bundle, uint32_t direction)
{
    bool shared = nv_link_at(links->topology, links->bundling.bundles.items[bundle].link).spec->half_duplex;
    for (uint32_t opened = shared ? 0 : direction; opened <= direction; opened++) {
        if (find_link(links, bundle, opened))
            continue;
        links->index_of[2 * bundle + opened] = links->all.count;
        NV_PUSH(links->all, (nv_flow_link){.bundle = bundle, .direction = opened, .model_link = NV_NONE});
        rate_link(links, &links->all.items[links->all.count - 1]);
    }
    return links->index_of[2 * bundle + direction];
}

static uint64_t whole(double count)
{
    return (uint64_t)fmin(count + 0.5, 0x1p63);
}

static void count_codewords(const nv_flow_link *link, double sent_bytes, nv_link_counters *counters)
{
    double codewords = 8 * sent_bytes / link->error_model->codeword_bits;
    double survivors = codewords * (1 - link->error_model->failure);
    counters->fec_codewords += whole(codewords);
    counters->fec_uncorrectable += whole(codewords - survivors);
    for (size_t bin = 0; bin < NV_FEC_BINS; bin++) {
        uint64_t count = whole(survivors * link->error_model->corrected[bin]);
        counters->fec_histogram[bin] += count;
        counters->fec_corrected += bin > 0 ? count : 0;
    }
}

/* The counters of the whole bundle, with times summed over its members. */
static nv_link_counters count_link(const nv_flow_links *links, const nv_flow_link *link)
{
    const nv_link_spec *spec = first_member(links, link).spec;
    nv_link_counters counters = link->past_counters;
    for (const nv_engine_flows *own = link->engines; own < link->engines + NV_ENGINE_COUNT; own++) {
        if (own->load.packets == 0)
            continue;
        double busy_ps = own->load.wire_bytes * 1000 / line_gbs(links, link);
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
            count_codewords(link, own->load.wire_bytes / own->errors.goodput_share, &counters);
    }
    return counters;
}

void nv_flow_links_change(nv_flow_links *links, uint32_t member, const nv_link_condition *condition)
{
    uint32_t bundle = links->bundling.of_link[member].bundle;
    const uint32_t *pair = &links->index_of[2 * bundle];
    for (uint32_t direction = 0; direction < 2; direction++) {
        if (pair[direction] == NV_NONE)
            continue;
        nv_flow_link *link = &links->all.items[pair[direction]];
        link->past_counters = count_link(links, link);
        memset(link->engines, 0, sizeof link->engines);
    }
    *nv_own_condition(&links->conditions, links->bundling.bundles.items[bundle].link) = *condition;
    for (uint32_t direction = 0; direction < 2; direction++) {
        if (pair[direction] != NV_NONE)
            rate_link(links, &links->all.items[pair[direction]]);
    }
}

bool nv_flow_links_admit(const nv_flow_links *links, uint32_t link, nv_engine engine, double size_bytes,
                         nv_error *error)
{
    const nv_flow_link *taken = &links->all.items[link];
    const nv_engine_flows *own = &taken->engines[engine];
    double packets =
        own->load.packets + ceil(size_bytes / (double)nv_packet_bytes(taken->error_model->spec, engine));
    bool bursts = taken->error_model->burst.ber > 0;
    if (!bursts && packets * own->errors.give_ups_per_packet < GIVE_UP_LIMIT)
        return true;
    nv_text name = {0};
    nv_link_name(links->topology, nv_flow_link_member(links, taken), &name);
    nv_fail(error, NV_BAD_INPUT,
            "%s: --fidelity flow models only the mean cost of errors, not %s; use --fidelity train",
            nv_text_get(&name), bursts ? "bursts" : "the link recovery that this error rate would set off");
    nv_text_free(&name);
    return false;
}

void nv_flow_links_carry(nv_flow_links *links, uint32_t link, nv_engine engine, uint64_t size_bytes,
                         double share)
{
    nv_flow_link *taken = &links->all.items[link];
    nv_framing framing = nv_frame(taken->error_model->spec, engine, size_bytes);
    nv_flow_load *load = &taken->engines[engine].load;
    load->packets += share * (double)framing.packets;
    load->payload_bytes += share * (double)framing.payload_bytes;
    load->wire_bytes += share * framing.wire_bytes;
}

static void repeat(double *count, double *marked, uint64_t repeats)
{
    double added = (*count - *marked) * (double)repeats;
    *count += added;
    *marked += added;
}

void nv_flow_links_mark(nv_flow_links *links)
{
    for (uint32_t i = 0; i < links->all.count; i++)
        for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++)
            links->all.items[i].engines[engine].marked_load = links->all.items[i].engines[engine].load;
}

void nv_flow_links_repeat(nv_flow_links *links, uint64_t repeats)
{
    for (uint32_t i = 0; i < links->all.count; i++)
        for (nv_engine engine = 0; engine < NV_ENGINE_COUNT; engine++) {
            nv_engine_flows *own = &links->all.items[i].engines[engine];
            repeat(&own->load.packets, &own->marked_load.packets, repeats);
            repeat(&own->load.payload_bytes, &own->marked_load.payload_bytes, repeats);
            repeat(&own->load.wire_bytes, &own->marked_load.wire_bytes, repeats);
        }
}

void nv_flow_links_read(const nv_flow_links *links, uint32_t member, uint32_t direction,
                        nv_link_counters *counters)
{
    nv_membership place = links->bundling.of_link[member];
    const nv_flow_link *link = find_link(links, place.bundle, direction != place.reversed);
    nv_link_counters sum = link ? count_link(links, link) : (nv_link_counters){0};
    *counters = nv_link_counters_share(&sum, place.member, links->bundling.bundles.items[place.bundle].width);
}
