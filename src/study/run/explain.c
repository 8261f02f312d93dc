/* Shares a row's time among the causes. The links' counters explain the time for which the busiest link was
 * occupied, and the collective's critical path what it was idle for. No cause takes a remainder. */
#include "study/run/explain.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const nv_cause_names[] = {"algorithm", "topology",   "protocol", "headers", "channels", "latency",
                                      "pipeline",  "contention", "replays",  "outages", NULL};

/* Sending times are rounded packet by packet, so a smaller excess over line rate is not a lost lane. */
#define ROUNDING_SHARE 0.002
/* Faults are named as the bottleneck once they take this share of the time. */
#define FAULT_SHARE 0.25
/* A link beyond the GPU that is this busy is the bottleneck, though the proxy that feeds it is a little
 * slower. */
#define FULL_SHARE 0.85

#define WRITE(field, ...) (void)snprintf(field, sizeof(field), __VA_ARGS__)

typedef struct {
    const nv_topology *topology;
    const nv_row *row;
    const nv_link_group *group;
    nv_busiest_gpu gpu;
    nv_outcome outcome;
    double repeats;   /* the collectives that the counters cover, as do the bytes and times here */
    double bus_bytes; /* what busbw counts */
    double time_ps;
    double left_ps;        /* not yet given to a cause */
    double uneven_ps;      /* the part of contention that keeps the busiest link sending */
    double credit_ps;      /* the part that it waits for credit */
    double serial_work_ps; /* the part of channels that only the critical path shows */
    bool channel_bound;    /* the channels' work alone outlasts the busiest link's */
    nv_explanation result;
} walk;

static double sending_ps(double size_bytes, double rate_gbs)
{
    return size_bytes * 1000 / rate_gbs;
}

static double spent_ps(const walk *walk)
{
    return walk->time_ps - walk->left_ps;
}

/* Charges `cause` with that time, or with all that is left, and returns the amount. A negative time is a
 * gain. */
static double charge(walk *walk, nv_explain_cause cause, double time_ps)
{
    time_ps = fmin(time_ps, walk->left_ps);
    if (fabs(time_ps) < 1e-9 * walk->time_ps)
        return 0;
    walk->result.steps[cause].time_ps += time_ps;
    walk->left_ps -= time_ps;
    return time_ps;
}

/* Charges `cause` with whatever it takes for the time charged so far to reach `total_ps`. */
static double charge_up_to(walk *walk, nv_explain_cause cause, double total_ps)
{
    return charge(walk, cause, fmax(0, total_ps - spent_ps(walk)));
}

static bool limited_at_the_gpu(const walk *walk)
{
    return nv_device_at(walk->topology, walk->group->device).kind == NV_DEVICE_GPU &&
           walk->group->kind == walk->gpu.kind;
}

/* Explains the time for which the busiest link was occupied. */
static void share_busy_time(walk *walk)
{
    const nv_link_group *group = walk->group;
    double payload_ps = sending_ps((double)group->payload_bytes, group->line_gbs);
    double data_ps = payload_ps * walk->outcome.data_share;
    double sent_bytes = (double)walk->gpu.payload_bytes * walk->outcome.data_share;

    charge(walk, NV_CAUSE_ALGORITHM, sending_ps(sent_bytes, walk->gpu.line_gbs) - spent_ps(walk));
    if (limited_at_the_gpu(walk) && data_ps > 0)
        charge(walk, NV_CAUSE_TOPOLOGY, data_ps - spent_ps(walk));
    else
        charge_up_to(walk, NV_CAUSE_TOPOLOGY, data_ps);
    charge_up_to(walk, NV_CAUSE_PROTOCOL, payload_ps);
    charge_up_to(walk, NV_CAUSE_HEADERS, sending_ps((double)group->wire_bytes, group->line_gbs));
    bool lost_lanes = group->busy_ps > spent_ps(walk) * (1 + ROUNDING_SHARE);
    charge_up_to(walk, lost_lanes ? NV_CAUSE_OUTAGES : NV_CAUSE_HEADERS, group->busy_ps);
    charge(walk, NV_CAUSE_REPLAYS, group->replay_ps);
    /* Faults also make the load uneven: the other links take over from those that are out or replaying. */
    double unharmed_share = fmax(1 - group->hit_gbs / group->line_gbs, DBL_EPSILON);
    charge_up_to(walk, NV_CAUSE_OUTAGES,
                 fmin(group->peak_ps, (group->busy_ps + group->replay_ps) / unharmed_share));
    charge_up_to(walk, NV_CAUSE_REPLAYS,
                 fmin(group->peak_ps, spent_ps(walk) + walk->row->hotspot.replay_ps - group->replay_ps));
    walk->uneven_ps = charge_up_to(walk, NV_CAUSE_CONTENTION, group->peak_ps);
}

/* The least time in which the busiest GPU's channels could send what they did. */
static double channel_sending_ps(const walk *walk)
{
    double rate_gbs = walk->outcome.channel_gbs;
    return rate_gbs > 0 ? sending_ps((double)walk->gpu.payload_bytes, rate_gbs) : 0;
}

static double channel_work_ps(const walk *walk)
{
    return walk->repeats * (double)walk->outcome.work_ps;
}

/* The critical path's time in one kind of wait. Where the previous iteration hides part of a chain's path,
 * every kind is scaled down alike. */
static double path_wait_ps(const walk *walk, nv_wait wait)
{
    const nv_outcome *outcome = &walk->outcome;
    double paths = walk->repeats;
    if (outcome->overlap_ps > 0)
        paths *= (double)(outcome->end_ps - outcome->start_ps) /
                 (double)nv_critical_path_ps(&outcome->critical_path);
    return paths * (double)outcome->critical_path.waits_ps[wait];
}

/* Explains the time that is still left by the critical path's work, sending and queueing, in that order. Busy
 * links and faults are charged already; the path sees them as queueing, so queueing comes last. */
static void share_critical_path(walk *walk, double outside_ps)
{
    const nv_link_counters *total = &walk->row->total;
    double payload_ps = path_wait_ps(walk, NV_WAIT_SENDING);
    double queued_ps = path_wait_ps(walk, NV_WAIT_QUEUED);
    double header_share =
        total->payload_bytes > 0 ? (double)total->wire_bytes / (double)total->payload_bytes - 1 : 0;
    double headers_ps = fmin(queued_ps, payload_ps * header_share);
    walk->serial_work_ps = charge(walk, NV_CAUSE_CHANNELS, path_wait_ps(walk, NV_WAIT_WORK));
    charge(walk, NV_CAUSE_PIPELINE, payload_ps + headers_ps);
    charge(walk, NV_CAUSE_CONTENTION, fmax(0, queued_ps - headers_ps + outside_ps));
}

/* Explains the time for which the busiest link was idle. Waits overlap each other, so the causes that are
 * measured most directly are charged first. */
static void share_idle_time(walk *walk)
{
    const nv_row *row = walk->row;
    /* Abandoned attempts, and what earlier iterations took beyond the last. */
    double outside_ps =
        walk->time_ps - walk->repeats * (double)(walk->outcome.end_ps - walk->outcome.start_ps);
    walk->channel_bound =
        charge_up_to(walk, NV_CAUSE_CHANNELS, fmax(channel_sending_ps(walk), channel_work_ps(walk))) > 0;
    charge(walk, NV_CAUSE_LATENCY, path_wait_ps(walk, NV_WAIT_DELAY) + path_wait_ps(walk, NV_WAIT_FLIGHT));
    charge(walk, NV_CAUSE_OUTAGES, fmax(row->hotspot.silent_ps, row->lost_gpus.count > 0 ? outside_ps : 0));
    /* Delivery is in order, so idle links wait for any other that is replaying. */
    double any_replaying = 1 - pow(1 - fmin(walk->group->replay_ps / walk->time_ps, 1), walk->group->links);
    charge(walk, NV_CAUSE_REPLAYS,
           fmax(walk->left_ps * any_replaying,
                row->hotspot.replay_ps - walk->result.steps[NV_CAUSE_REPLAYS].time_ps));
    walk->credit_ps = charge(walk, NV_CAUSE_CONTENTION, walk->group->stall_ps);
    share_critical_path(walk, outside_ps);
}

static void convert_to_bandwidth(walk *walk)
{
    nv_explanation *result = &walk->result;
    double time_ps = result->ideal_ps;
    double rate_gbs = result->line_gbs;
    for (nv_explain_cause cause = 0; cause < NV_CAUSE_COUNT; cause++) {
        if (result->steps[cause].time_ps == 0)
            continue;
        time_ps += result->steps[cause].time_ps;
        result->steps[cause].change_gbs = walk->bus_bytes * 1000 / time_ps - rate_gbs;
        rate_gbs += result->steps[cause].change_gbs;
    }
}

static void name_group(const walk *walk, char *name, size_t size)
{
    const nv_link_group *group = walk->group;
    char count[16] = "";
    if (group->links > 1)
        WRITE(count, "%u ", group->links);
    (void)snprintf(name, size, "the %s%s link%s %s %.40s", count, nv_link_kind_name(group->kind),
                   group->links == 1 ? "" : "s", group->inward ? "into" : "out of",
                   nv_device_name(walk->topology, group->device).text);
}

static void describe_traffic(walk *walk, const char *group_name)
{
    const nv_link_group *group = walk->group;
    nv_explain_step *steps = walk->result.steps;
    double gpu_bytes = (double)walk->gpu.payload_bytes;
    WRITE(walk->result.line_note, "%.40s's %s, one way",
          nv_device_name(walk->topology, walk->gpu.device).text, nv_link_kind_name(walk->gpu.kind));
    WRITE(steps[NV_CAUSE_ALGORITHM].note, "with %s, a GPU moves %.3gx the bytes that busbw counts",
          nv_algo_names[walk->outcome.algo], gpu_bytes * walk->outcome.data_share / walk->bus_bytes);
    WRITE(steps[NV_CAUSE_TOPOLOGY].note, "%s (%.4g GB/s) carr%s %.3gx a GPU's traffic", group_name,
          group->line_gbs, group->links == 1 ? "ies" : "y", (double)group->payload_bytes / gpu_bytes);
    if (walk->outcome.data_share < 1)
        WRITE(steps[NV_CAUSE_PROTOCOL].note, "%s spends %.3g%% of its bytes on flags",
              nv_proto_names[walk->outcome.proto], 100 * (1 - walk->outcome.data_share));
    else
        WRITE(steps[NV_CAUSE_PROTOCOL].note, "no flags among the data");
    WRITE(steps[NV_CAUSE_HEADERS].note, "headers, padding and requests are %.3g%% of the bytes on the wire",
          100 * (1 - (double)group->payload_bytes / (double)group->wire_bytes));
    if (!walk->channel_bound && walk->serial_work_ps > 0)
        WRITE(steps[NV_CAUSE_CHANNELS].note,
              "links idle while a step waits for the channels or proxy of an earlier one");
    else if (channel_work_ps(walk) > channel_sending_ps(walk) * (1 + ROUNDING_SHARE))
        WRITE(steps[NV_CAUSE_CHANNELS].note, "a GPU's channels or proxy have %.1f us of work",
              (double)walk->outcome.work_ps / NV_US);
    else if (walk->outcome.channel_gbs > 0)
        WRITE(steps[NV_CAUSE_CHANNELS].note, "%u channel%s can send %.4g GB/s", walk->outcome.channels,
              walk->outcome.channels == 1 ? "" : "s", walk->outcome.channel_gbs);
    else
        WRITE(steps[NV_CAUSE_CHANNELS].note, "no limit of their own");
}

static void describe_waits(walk *walk)
{
    const nv_row *row = walk->row;
    const nv_link_group *group = walk->group;
    nv_explain_step *steps = walk->result.steps;
    double time_ps = walk->time_ps;
    WRITE(steps[NV_CAUSE_LATENCY].note, "launch, step and flight delays that sending did not hide");
    WRITE(steps[NV_CAUSE_PIPELINE].note, "links idle while data crosses other links, one step after another");
    double queued_ps = fmax(0, steps[NV_CAUSE_CONTENTION].time_ps - walk->uneven_ps - walk->credit_ps);
    WRITE(steps[NV_CAUSE_CONTENTION].note,
          "uneven load took %.1f%% of the time, waits for credit %.1f%%, queues elsewhere %.1f%%",
          100 * walk->uneven_ps / time_ps, 100 * walk->credit_ps / time_ps, 100 * queued_ps / time_ps);
    WRITE(steps[NV_CAUSE_REPLAYS].note, "replays: %llu; physical-layer retries: %llu",
          (unsigned long long)row->total.replays, (unsigned long long)row->total.plr_retries);
    if (steps[NV_CAUSE_OUTAGES].time_ps == 0 && row->hotspot.lost_links > 0)
        WRITE(steps[NV_CAUSE_OUTAGES].note,
              "routes avoid %u lost link%s; any cost of that is in the steps above", row->hotspot.lost_links,
              row->hotspot.lost_links == 1 ? "" : "s");
    else if (steps[NV_CAUSE_OUTAGES].time_ps == 0)
        WRITE(steps[NV_CAUSE_OUTAGES].note, "none that cost time");
    else if (row->lost_gpus.count > 0)
        WRITE(steps[NV_CAUSE_OUTAGES].note, "started again without %u lost GPU%s", row->lost_gpus.count,
              row->lost_gpus.count == 1 ? "" : "s");
    else if (row->hotspot.silent_ps > 0)
        WRITE(steps[NV_CAUSE_OUTAGES].note, "links in the routes were silent for %.1f us",
              row->hotspot.silent_ps / NV_US);
    else if (group->isolated_ps > 0)
        WRITE(steps[NV_CAUSE_OUTAGES].note, "%.0f of %u links out of service",
              group->links * group->hit_gbs / group->line_gbs, group->links);
    else
        WRITE(steps[NV_CAUSE_OUTAGES].note, "links ran at reduced width or rate");
}

static void blame(walk *walk, nv_explain_cause cause, double time_ps, const char *what)
{
    walk->result.bottleneck = nv_cause_names[cause];
    WRITE(walk->result.verdict, "%s took %.0f%% of the time", what, 100 * time_ps / walk->time_ps);
}

/* The largest share of the time wins. Links and channels work side by side, so the time that both need goes
 * to the slower of them. */
static void find_bottleneck(walk *walk, const char *group_name)
{
    const nv_explain_step *steps = walk->result.steps;
    double time_ps = walk->time_ps;
    double replay_ps = steps[NV_CAUSE_REPLAYS].time_ps;
    double outage_ps = steps[NV_CAUSE_OUTAGES].time_ps;
    double delay_ps = steps[NV_CAUSE_LATENCY].time_ps + steps[NV_CAUSE_PIPELINE].time_ps;
    double stall_ps = steps[NV_CAUSE_CONTENTION].time_ps - walk->uneven_ps;
    double work_ps = time_ps - replay_ps - outage_ps - delay_ps - stall_ps;
    bool far_link_is_full =
        !limited_at_the_gpu(walk) && walk->group->peak_ps >= FULL_SHARE * (work_ps - walk->serial_work_ps);
    bool channels_lead = walk->serial_work_ps > work_ps / 2 || (walk->channel_bound && !far_link_is_full);

    if (outage_ps >= fmax(replay_ps, FAULT_SHARE * time_ps)) {
        blame(walk, NV_CAUSE_OUTAGES, outage_ps, "lost or slow lanes, links or devices");
    } else if (replay_ps >= FAULT_SHARE * time_ps) {
        blame(walk, NV_CAUSE_REPLAYS, replay_ps, "sending damaged packets again");
    } else if (delay_ps >= fmax(work_ps, stall_ps)) {
        blame(walk, NV_CAUSE_LATENCY, delay_ps, "launch, step and flight delays, and steps in series,");
    } else if (walk->outcome.nic_bounces && walk->group->peak_ps < FULL_SHARE * (work_ps + stall_ps)) {
        walk->result.bottleneck = "rdma_off";
        WRITE(walk->result.verdict, "without GPUDirect RDMA, data reaches the NICs through host memory, "
                                    "at the rate of gpudirect.bounce_gbs");
    } else if (stall_ps >= work_ps) {
        blame(walk, NV_CAUSE_CONTENTION, stall_ps, "waiting for credit or behind other traffic");
    } else if (channels_lead) {
        blame(walk, NV_CAUSE_CHANNELS, work_ps, "work at the top rate of the channels");
    } else {
        walk->result.bottleneck = nv_link_kind_name(walk->group->kind);
        WRITE(walk->result.verdict, "%s %s busy for %s%.0f%% of the time", group_name,
              walk->group->links == 1 ? "was" : "were", walk->group->links == 1 ? "" : "up to ",
              100 * fmin(1, walk->group->peak_ps / time_ps));
    }
}

static void name_slow_link(walk *walk)
{
    const nv_link_pace *slow = &walk->row->hotspot.slow_link;
    if (slow->gbs == 0)
        return;
    nv_text name = {0};
    nv_link_name(walk->topology, slow->link, &name);
    size_t used = strlen(walk->result.verdict);
    snprintf(walk->result.verdict + used, sizeof walk->result.verdict - used,
             "; %s is slow: %.3g GB/s, where similar links have %.3g", name.chars, slow->gbs,
             slow->usual_gbs);
    nv_text_free(&name);
}

nv_explanation nv_explain(const nv_topology *topology, const nv_run_row *run_row)
{
    const nv_row *row = &run_row->sim;
    if (row->failed)
        return (nv_explanation){.bottleneck = "outages", .verdict = "the job could not finish"};

    walk walk = {.topology = topology,
                 .row = row,
                 .group = &row->hotspot.group,
                 .gpu = row->hotspot.gpu,
                 .outcome = run_row->outcome,
                 .repeats = run_row->iterations};
    walk.bus_bytes = (double)run_row->size_bytes * walk.repeats *
                     nv_collective_bus_factor(run_row->collective.kind, run_row->rank_count);
    walk.time_ps = run_row->slowest_us * (double)NV_US * walk.repeats;
    /* A copy between memories or drives may pass no GPU. */
    if (walk.gpu.payload_bytes == 0)
        walk.gpu = (nv_busiest_gpu){walk.group->device, walk.group->kind, walk.group->line_gbs,
                                    walk.group->payload_bytes};
    if (walk.bus_bytes <= 0 || walk.gpu.payload_bytes == 0 || walk.time_ps <= 0)
        return (nv_explanation){.bottleneck = "latency", .verdict = "no data crossed a link"};

    if (walk.outcome.data_share <= 0)
        walk.outcome.data_share = 1;
    walk.result.has_walk = true;
    walk.result.line_gbs = walk.gpu.line_gbs;
    walk.result.busbw_gbs = walk.bus_bytes * 1000 / walk.time_ps;
    walk.result.ideal_ps = sending_ps(walk.bus_bytes, walk.gpu.line_gbs);
    walk.left_ps = walk.time_ps - walk.result.ideal_ps;
    share_busy_time(&walk);
    share_idle_time(&walk);
    convert_to_bandwidth(&walk);

    char group_name[96];
    name_group(&walk, group_name, sizeof group_name);
    describe_traffic(&walk, group_name);
    describe_waits(&walk);
    find_bottleneck(&walk, group_name);
    name_slow_link(&walk);
    walk.result.ideal_ps /= walk.repeats;
    for (nv_explain_cause cause = 0; cause < NV_CAUSE_COUNT; cause++)
        walk.result.steps[cause].time_ps /= walk.repeats;
    return walk.result;
}
