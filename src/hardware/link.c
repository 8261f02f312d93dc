/* The table of link parameters, the rules for those that follow from others, and their checks. */
#include "hardware/link_params.h"

#include "base/clock.h"
#include "base/limits.h"

#include <math.h>

#define AT(field) offsetof(nv_link_values, field)
#define MAX_BUFFER_BYTES 0x1p31

const char *const nv_link_kind_names[] = {
    "nvlink", "c2c", "pcie", "socket", "memory", "infiniband", "ethernet", NULL,
};
const char *const nv_medium_names[] = {"board", "copper", "optics", "cpo", NULL};
static const char *const signalling_names[] = {"nrz", "pam4", NULL};
#define ROUTING_NAME(NAME, name) #name,
const char *const nv_routing_names[] = {NV_ROUTING_RULES(ROUTING_NAME) NULL};
static const char *const priority_names[] = {"none", "strict", "weighted", NULL};

static const nv_param params[] = {
    {"enabled", NV_PARAM_FLAG, AT(enabled), 0, 1, "false leaves the link out of the machine", NULL},
    {"lanes", NV_PARAM_COUNT, AT(spec.lanes), 1, 32, "lanes in each direction", NULL},
    {"spare_lanes", NV_PARAM_COUNT, AT(spec.spare_lanes), 0, 16, "lanes that can stand in for a dead one",
     NULL},
    {"lane_gbps", NV_PARAM_GBPS, AT(spec.lane_gbps), 0.001, 1e5, "usable rate of a lane, with default_fec",
     NULL},
    {"signalling", NV_PARAM_CHOICE, AT(spec.signalling), 0, 0, "line code, for reports", signalling_names},
    {"reverse_share", NV_PARAM_NUMBER, AT(spec.reverse_share), 0.001, 1,
     "rate from the link's 'to' end, as a share of that from its 'from' end", NULL},
    {"half_duplex", NV_PARAM_FLAG, AT(spec.half_duplex), 0, 1, "both directions draw on one rate", NULL},
    {"acs", NV_PARAM_FLAG, AT(spec.acs), 0, 1,
     "access control services send traffic between devices up through the root complex", NULL},
    {"flit_bytes", NV_PARAM_BYTES, AT(spec.flit_bytes), 1, 4096, "payloads are padded to whole flits", NULL},
    {"max_payload_bytes", NV_PARAM_BYTES, AT(spec.max_payload_bytes), 16, 65536,
     "largest payload from a copy engine or NIC", NULL},
    {"overhead_bytes", NV_PARAM_NUMBER, AT(spec.overhead_bytes), 0, 4096, "bytes added to such a packet",
     NULL},
    {"sm_payload_bytes", NV_PARAM_BYTES, AT(spec.sm_payload_bytes), 16, 65536,
     "largest payload from a GPU's cores", NULL},
    {"sm_overhead_bytes", NV_PARAM_NUMBER, AT(spec.sm_overhead_bytes), 0, 4096,
     "bytes added to such a packet", NULL},
    {"request_bytes", NV_PARAM_NUMBER, AT(spec.request_bytes), 1, 4096, "size of a read request", NULL},
    {"medium", NV_PARAM_CHOICE, AT(spec.medium), 0, 0, "sets the default length, delay and error rate",
     nv_medium_names},
    {"length", NV_PARAM_LENGTH, AT(spec.length_m), 0, 1e7, "length of the trace or cable", NULL},
    {"links_per_cable", NV_PARAM_COUNT, AT(spec.links_per_cable), 1, 1024, "for counting cables", NULL},
    {"electronics_delay", NV_PARAM_TIME, AT(electronics_ps), 0, NV_MS, "delay of both ends' serialisers",
     NULL},
    {"dsp_delay", NV_PARAM_TIME, AT(dsp_ps), 0, NV_MS, "delay of the optical modules", NULL},
    {"metre_delay", NV_PARAM_TIME, AT(metre_ps), 0, 100 * NV_NS, "delay of one metre", NULL},
    {"decode_delay", NV_PARAM_TIME, AT(decode_ps), 0, NV_US,
     "FEC decoding time for each symbol that the code can correct", NULL},
    {"delay", NV_PARAM_TIME, AT(spec.delay_ps), 0, NV_SECOND, "one-way delay in all", NULL},
    {"coded_ber", NV_PARAM_NUMBER, AT(coded_ber), 0, 0.5, "default raw bit error rate with a default_fec",
     NULL},
    {"uncoded_ber", NV_PARAM_NUMBER, AT(uncoded_ber), 0, 0.5, "default raw bit error rate with none", NULL},
    {"ber", NV_PARAM_NUMBER, AT(spec.ber), 0, 0.5, "raw bit error rate, before FEC", NULL},
    {"default_fec", NV_PARAM_FEC, AT(spec.default_fec), 0, 0, "the code whose parity lane_gbps allows for",
     NULL},
    {"fec", NV_PARAM_FEC, AT(spec.fec), 0, 0,
     "the code in use: none, rs544, rs546, rs528, rs272 or rs(N,K,BITS)", NULL},
    {"fec_interleave", NV_PARAM_COUNT, AT(spec.fec_interleave), 1, NV_MAX_FEC_INTERLEAVE,
     "codewords woven together", NULL},
    {"buffer_bytes", NV_PARAM_BYTES, AT(spec.buffer_bytes), 16, MAX_BUFFER_BYTES,
     "credits per virtual channel; on Ethernet, the PFC threshold plus headroom", NULL},
    {"virtual_channels", NV_PARAM_COUNT, AT(spec.virtual_channels), 1, 32,
     "limits the turns of routes, and the traffic classes", NULL},
    {"routing", NV_PARAM_CHOICE, AT(spec.routing), 0, 0, "choice among paths", nv_routing_names},
    {"priority", NV_PARAM_CHOICE, AT(spec.priority), 0, 0,
     "choice among traffic classes, if there are several", priority_names},
    {"priority_weight", NV_PARAM_NUMBER, AT(spec.priority_weight), 1, 1000,
     "weighted priority: each class's share against the next one's", NULL},
    {"ecn", NV_PARAM_FLAG, AT(spec.ecn.enabled), 0, 1, "ECN marking with DCQCN rate control", NULL},
    {"ecn_min_bytes", NV_PARAM_BYTES, AT(spec.ecn.min_bytes), 0, MAX_BUFFER_BYTES,
     "queue depth at which marking begins", NULL},
    {"ecn_max_bytes", NV_PARAM_BYTES, AT(spec.ecn.max_bytes), 1, MAX_BUFFER_BYTES,
     "queue depth above which every packet is marked", NULL},
    {"ecn_probability", NV_PARAM_NUMBER, AT(spec.ecn.max_probability), 0, 1,
     "chance of a mark just under ecn_max_bytes", NULL},
    {"ecn_interval", NV_PARAM_TIME, AT(spec.ecn.interval_ps), NV_US, NV_SECOND,
     "time between changes of a sender's rate", NULL},
    {"arq", NV_PARAM_FLAG, AT(spec.arq), 0, 1, "the link resends bad packets", NULL},
    {"plr", NV_PARAM_FLAG, AT(spec.plr), 0, 1, "physical-layer retry asks for a bad codeword at once", NULL},
    {"replay_bytes", NV_PARAM_BYTES, AT(spec.replay_bytes), 16, MAX_BUFFER_BYTES, "size of the replay buffer",
     NULL},
    {"ack_timeout", NV_PARAM_TIME, AT(spec.ack_timeout_ps), NV_NS, 60 * NV_SECOND,
     "wait for an acknowledgement before resending", NULL},
    {"retry_limit", NV_PARAM_COUNT, AT(spec.retry_limit), 1, 10000,
     "failures in a row of one packet that escalate to recovery", NULL},
};

const nv_param_table nv_link_params = {params, NV_COUNT(params)};

const char *nv_link_kind_name(nv_link_kind kind)
{
    return nv_link_kind_names[kind];
}

bool nv_link_has_param(nv_link_kind kind, const nv_param *param)
{
    return param->offset != AT(spec.acs) || kind == NV_LINK_PCIE;
}

const char *nv_link_rule(const nv_param *param)
{
    switch (param->offset) {
    case AT(spec.fec):
        return "default_fec";
    case AT(spec.ber):
        return "coded_ber if the link has a default_fec, and otherwise uncoded_ber";
    case AT(spec.delay_ps):
        return "electronics_delay + dsp_delay + length x metre_delay + the time to receive fec_interleave "
               "codewords + decode_delay x the symbols that the code corrects";
    case AT(spec.buffer_bytes):
        return "16 KiB per 25 GB/s, and at least two round trips; on Ethernet, ecn_max_bytes more";
    case AT(spec.replay_bytes):
        return "16 KiB per 25 GB/s, and at least two round trips";
    case AT(spec.ack_timeout_ps):
        return "1 us, and at least two round trips";
    case AT(spec.ecn.min_bytes):
        return "400 kB per 100 Gb/s";
    case AT(spec.ecn.max_bytes):
        return "1600 kB per 100 Gb/s";
    default:
        return NULL;
    }
}

static nv_link_input input_at(const nv_link_input *inputs, size_t offset)
{
    size_t index = 0;
    while (params[index].offset != offset)
        index++;
    return inputs[index];
}

static bool lacks(const nv_link_input *inputs, size_t offset)
{
    return !input_at(inputs, offset).given;
}

static int64_t default_delay_ps(const nv_link_values *values)
{
    const nv_link_spec *spec = &values->spec;
    double codeword_bits = (double)spec->fec.n * spec->fec.symbol_bits;
    double codeword_ps = 1000 * codeword_bits / (spec->lanes * nv_lane_line_gbps(spec));
    return values->electronics_ps + values->dsp_ps + values->decode_ps * nv_fec_strength(spec->fec) +
           nv_round_ps(spec->length_m * (double)values->metre_ps + spec->fec_interleave * codeword_ps);
}

static double largest_packet_bytes(const nv_link_spec *spec)
{
    double flit = (double)spec->flit_bytes;
    double copied = ceil((double)spec->max_payload_bytes / flit) * flit + spec->overhead_bytes;
    double stored = ceil((double)spec->sm_payload_bytes / flit) * flit + spec->sm_overhead_bytes;
    return ceil(fmax(fmax(copied, stored), spec->request_bytes));
}

static uint64_t whole_kib(double bytes)
{
    return (uint64_t)fmin(ceil(bytes / 1024) * 1024, MAX_BUFFER_BYTES);
}

static void size_buffers(nv_link_spec *spec, const nv_link_input *inputs, int64_t switch_ps)
{
    double rate_gbs = nv_link_gbs(spec, spec->lanes);
    int64_t round_trip_ps =
        2 * (spec->delay_ps + nv_transfer_ps(largest_packet_bytes(spec), rate_gbs)) + switch_ps;
    double window_bytes = fmax(16384 * rate_gbs / 25, 2 * rate_gbs * (double)round_trip_ps / 1000);
    if (lacks(inputs, AT(spec.ecn.min_bytes)))
        spec->ecn.min_bytes = whole_kib(400e3 * rate_gbs / 12.5);
    if (lacks(inputs, AT(spec.ecn.max_bytes)))
        spec->ecn.max_bytes = whole_kib(1600e3 * rate_gbs / 12.5);
    bool queues_deep = spec->kind == NV_LINK_ETHERNET || spec->ecn.enabled;
    if (lacks(inputs, AT(spec.buffer_bytes)))
        spec->buffer_bytes = whole_kib(window_bytes + (queues_deep ? (double)spec->ecn.max_bytes : 0));
    if (lacks(inputs, AT(spec.replay_bytes)))
        spec->replay_bytes = whole_kib(window_bytes);
    if (lacks(inputs, AT(spec.ack_timeout_ps)))
        spec->ack_timeout_ps = NV_MAX(NV_US, 2 * round_trip_ps);
}

/* The place that set the field, or else `otherwise`. */
static const char *place_of(const nv_link_input *inputs, size_t offset, const char *otherwise)
{
    return input_at(inputs, offset).place ? input_at(inputs, offset).place : otherwise;
}

static bool check(const nv_link_spec *spec, const nv_link_input *inputs, nv_error *error)
{
    const char *kind = nv_link_kind_name(spec->kind);
    double packet_bytes = largest_packet_bytes(spec);
    bool is_buffer = (double)spec->buffer_bytes < packet_bytes;
    if (is_buffer || (double)spec->replay_bytes < packet_bytes)
        return nv_fail(error, NV_BAD_INPUT, "%s: %s cannot hold one packet; make it %.0f or more",
                       place_of(inputs, is_buffer ? AT(spec.buffer_bytes) : AT(spec.replay_bytes), kind),
                       is_buffer ? "buffer_bytes" : "replay_bytes", packet_bytes);
    if (spec->ack_timeout_ps < 2 * spec->delay_ps)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: ack_timeout (%s) is shorter than the round trip; make it %s or more",
                       place_of(inputs, AT(spec.ack_timeout_ps), kind),
                       nv_show_time(spec->ack_timeout_ps).text, nv_show_exact_time(2 * spec->delay_ps).text);
    const char *ecn = place_of(inputs, AT(spec.ecn.min_bytes), place_of(inputs, AT(spec.ecn.enabled), kind));
    return !spec->ecn.enabled || spec->ecn.min_bytes < spec->ecn.max_bytes ||
           nv_fail(error, NV_BAD_INPUT, "%s: ecn_min_bytes (%s) must be below ecn_max_bytes (%s)",
                   place_of(inputs, AT(spec.ecn.max_bytes), ecn), nv_show_size(spec->ecn.min_bytes).text,
                   nv_show_size(spec->ecn.max_bytes).text);
}

bool nv_link_complete(nv_link_values *values, const nv_link_input *inputs, int64_t switch_ps, nv_error *error)
{
    nv_link_spec *spec = &values->spec;
    if (lacks(inputs, AT(spec.fec)))
        spec->fec = spec->default_fec;
    if (lacks(inputs,
              AT(spec.ber))) /* the channel is the one that the link was built for, whatever its code */
        spec->ber = spec->default_fec.n > 0 ? values->coded_ber : values->uncoded_ber;
    if (lacks(inputs, AT(spec.delay_ps)))
        spec->delay_ps = default_delay_ps(values);
    size_buffers(spec, inputs, switch_ps);
    return check(spec, inputs, error);
}
