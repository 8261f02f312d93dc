/* Judges each curve against its rows' intervals and against the same run on other hosts. */
#include "study/compare/compare.h"

#include "base/statistics.h"
#include "base/units.h"

#include <math.h>
#include <string.h>

#define MIB (UINT64_C(1) << 20)
#define LARGE_BYTES (64 * MIB)
#define MIDDLE_BYTES (4 * MIB) /* below it, launch and step delays hide a lost link */

/* Distances beyond the simulated time, in units of the interval's reach. One healthy row in ten is beyond 1;
 * if errors are normal, one in forty is beyond SLOW_REACH. */
#define SLOW_REACH 1.5
#define FAR_REACH 3.0
/* Two real nodes of one kind differ by a median of 0.8% on large rows, and clusters by more. */
#define PEER_MARGIN 0.1
/* The most that unaligned buffers are taken to multiply a time by. Assumed; a DGX-2 shows up to 2.6. */
#define UNALIGNED_COST 3.0
/* One of 130 healthy curves falls below this share of its bandwidth from one large row to the next. */
#define DIP 0.9
#define DIP_FROM_BYTES (32 * MIB)

enum {
    JUDGED_SIZES = 4, /* the largest, whose times depend least on NCCL's tuning */
    HOSTS_NAMED = 8,
};

const char *const nv_verdict_names[] = {"healthy", "unclear", "slow"};

typedef struct {
    uint32_t rows;
    double slowdown, spread;
} standing;

/* Of the points from `first` up to `end` whose sizes lie in the range. */
static standing stand(const nv_comparison *comparison, uint32_t first, uint32_t end, uint64_t min_bytes,
                      uint64_t max_bytes)
{
    double *slowdowns = NV_NEW(double, end - first), *spreads = NV_NEW(double, end - first);
    uint32_t count = 0;
    for (uint32_t i = first; i < end; i++) {
        const nv_measured_point *point = &comparison->measured->points.items[i];
        const nv_simulated_point *simulated = &comparison->simulated[i];
        if (point->size_bytes < min_bytes || point->size_bytes > max_bytes || simulated->time_us <= 0)
            continue;
        slowdowns[count] = log(point->time_us / simulated->time_us);
        spreads[count++] = log(simulated->time_high_us / simulated->time_us);
    }
    standing result = {count, nv_median(slowdowns, count), nv_median(spreads, count)};
    free(slowdowns);
    free(spreads);
    return result;
}

/* The point's bandwidth over that of the one before it. */
static double rise_of(const nv_measured_point *point)
{
    return (double)point->size_bytes / point->time_us / ((double)point[-1].size_bytes / point[-1].time_us);
}

static uint32_t find_dip(const nv_measured *measured, uint32_t first, uint32_t end)
{
    for (uint32_t i = first + 1; i < end; i++) {
        const nv_measured_point *point = &measured->points.items[i];
        if (point[-1].size_bytes >= DIP_FROM_BYTES && point->size_bytes > point[-1].size_bytes &&
            rise_of(point) < DIP)
            return i;
    }
    return NV_NONE;
}

static nv_curve_verdict judge_curve(const nv_comparison *comparison, uint32_t first, uint32_t end)
{
    const nv_measured *measured = comparison->measured;
    const nv_measured_curve *curve = &measured->curves.items[measured->points.items[first].curve];
    uint64_t largest = 0;
    for (uint32_t i = first; i < end; i++)
        largest = NV_MAX(largest, measured->points.items[i].size_bytes);
    uint64_t floor_bytes = largest >= LARGE_BYTES ? LARGE_BYTES : largest >= MIDDLE_BYTES ? MIDDLE_BYTES : 1;
    uint64_t from_bytes = NV_MAX(floor_bytes, largest / (1U << JUDGED_SIZES) * 3 / 2);
    standing large = stand(comparison, first, end, from_bytes, UINT64_MAX);
    standing middle = stand(comparison, first, end, MIDDLE_BYTES, from_bytes - 1);

    nv_curve_verdict result = {NV_VERDICT_UNCLEAR, .slowdown = large.slowdown, .spread = large.spread,
                               .dip = find_dip(measured, first, end)};
    /* No GPU's neighbour in the catalogue is three times as fast, so such a gap is more than a wrong model.
     */
    if (curve->has_other_hosts ||
        (curve->has_other_gpus && fabs(large.slowdown) > large.spread && large.slowdown < log(3)))
        result.ground = NV_GROUND_OTHER_MACHINE;
    else if (largest < MIDDLE_BYTES)
        result.ground = NV_GROUND_NO_LARGE_ROWS;
    else if (large.slowdown > large.spread && curve->is_unaligned && large.slowdown < log(UNALIGNED_COST))
        result.ground = NV_GROUND_UNALIGNED;
    else if (large.slowdown > large.spread)
        result.verdict = large.slowdown > SLOW_REACH * large.spread ? NV_VERDICT_SLOW : NV_VERDICT_UNCLEAR;
    else if (large.slowdown < -FAR_REACH * large.spread)
        result.ground = NV_GROUND_FASTER;
    else if (middle.slowdown > FAR_REACH * middle.spread)
        result.ground = NV_GROUND_MIDDLE_ROWS;
    else
        result.verdict = NV_VERDICT_HEALTHY;
    return result;
}

static bool are_peers(const nv_measured_curve *curve, const nv_measured_curve *other)
{
    bool differ = false;
    for (uint32_t i = 0; !differ && i < curve->hosts.count && other->hosts.count > 0; i++)
        differ = nv_strings_find(&other->hosts, curve->hosts.items[i]) == NV_NONE;
    return differ && nv_curves_are_alike(curve, other);
}

static bool shows_bandwidth(const nv_curve_verdict *curve)
{
    return curve->ground != NV_GROUND_NO_LARGE_ROWS && curve->ground != NV_GROUND_OTHER_MACHINE;
}

/* The same run on other hosts is a far better yardstick than a simulation. The fastest of them stands for a
 * healthy one, and the runs within the margin of it are controls. */
static void judge_by_peers(nv_comparison *comparison, uint32_t index)
{
    const nv_measured *measured = comparison->measured;
    const nv_measured_curve *curves = measured->curves.items;
    nv_curve_verdict *own = &comparison->curves[index];
    double fastest = own->slowdown, slowest = own->slowdown;
    for (uint32_t i = 0; shows_bandwidth(own) && i < measured->curves.count; i++) {
        if (!shows_bandwidth(&comparison->curves[i]) || !are_peers(&curves[index], &curves[i]))
            continue;
        fastest = fmin(fastest, comparison->curves[i].slowdown);
        slowest = fmax(slowest, comparison->curves[i].slowdown);
    }
    if (own->slowdown > fastest + PEER_MARGIN) {
        own->verdict = NV_VERDICT_SLOW;
        own->ground = NV_GROUND_PEERS;
        own->expected = fastest;
    } else {
        own->is_control = slowest > fastest + PEER_MARGIN;
    }
}

/* A run that failed is not healthy, however fast it was, and clears no host. */
static void judge_failure(nv_curve_verdict *curve)
{
    curve->is_control = false;
    if (curve->verdict != NV_VERDICT_HEALTHY)
        return;
    curve->verdict = NV_VERDICT_UNCLEAR;
    curve->ground = NV_GROUND_FAILED;
}

static uint32_t count_runs_on(const nv_comparison *comparison, const char *host, bool controls)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < comparison->measured->curves.count; i++) {
        const nv_curve_verdict *curve = &comparison->curves[i];
        count += (controls ? curve->is_control : curve->ground == NV_GROUND_PEERS) &&
                 nv_strings_find(&comparison->measured->curves.items[i].hosts, host) != NV_NONE;
    }
    return count;
}

/* Of each run that lags behind its peers: the hosts that no control clears, and among those the ones that are
 * in the most such runs. */
static void find_suspects(nv_comparison *comparison)
{
    for (uint32_t i = 0; i < comparison->measured->curves.count; i++) {
        if (comparison->curves[i].ground != NV_GROUND_PEERS)
            continue;
        const nv_strings *hosts = &comparison->measured->curves.items[i].hosts;
        uint32_t *runs = NV_NEW(uint32_t, hosts->count), most = 1, uncleared = 0;
        for (uint32_t host = 0; host < hosts->count; host++) {
            if (count_runs_on(comparison, hosts->items[host], true) == 0)
                runs[host] = count_runs_on(comparison, hosts->items[host], false);
            most = NV_MAX(most, runs[host]);
            uncleared += runs[host] > 0;
        }
        for (uint32_t host = 0; host < hosts->count; host++) {
            if (runs[host] == most)
                nv_strings_add_once(&comparison->suspects, hosts->items[host]);
            if (runs[host] == most && uncleared == 1)
                nv_strings_add_once(&comparison->culprits, hosts->items[host]);
        }
        comparison->curves[i].is_between_hosts = uncleared == 0 && hosts->count > 1;
        free(runs);
    }
}

static void note_names(nv_comparison *comparison, const char *opening, const nv_strings *hosts,
                       const char *close)
{
    char *names = nv_strings_join_some(hosts, ", ", HOSTS_NAMED, " and others");
    if (hosts->count > 0)
        NV_PUSH(comparison->findings, nv_format("%s %s%s", opening, names, close));
    free(names);
}

static void note_hosts(nv_comparison *comparison)
{
    const nv_strings *suspects = &comparison->suspects;
    const nv_strings *known = suspects->count == 1 ? suspects : &comparison->culprits;
    nv_strings open = {0};
    for (uint32_t i = 0; i < suspects->count; i++)
        if (nv_strings_find(known, suspects->items[i]) == NV_NONE)
            nv_strings_add(&open, suspects->items[i]);
    note_names(comparison,
               known->count == 1 ? "The runs single out the host" : "The runs single out the hosts", known,
               ".");
    note_names(comparison, known->count > 0 ? "Also suspect:" : "The suspects are", &open,
               "; run each with a healthy host to tell which is slow.");
    nv_strings_free(&open);
    const nv_curve_verdict *worst = &comparison->curves[comparison->worst_curve];
    if (worst->is_between_hosts)
        nv_strings_add(
            &comparison->findings,
            "Each host of the worst run is healthy in another run, so suspect the network between them.");
    else if (worst->ground == NV_GROUND_PEERS && suspects->count == 0)
        nv_strings_add(&comparison->findings,
                       "Its host is healthy in another run, so the fault comes and goes.");
}

static bool crosses(const nv_simulated_point *point, nv_link_kind kind)
{
    return (point->link_kinds & 1U << kind) != 0;
}

static bool crosses_network(const nv_simulated_point *point)
{
    return crosses(point, NV_LINK_INFINIBAND) || crosses(point, NV_LINK_ETHERNET);
}

static void note_cleared_nvlink(nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    const char *healthy_log = NULL;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        const nv_simulated_point *point = &comparison->simulated[i];
        uint32_t curve = measured->points.items[i].curve;
        if (!crosses(point, NV_LINK_NVLINK) || crosses_network(point))
            continue;
        if (comparison->curves[curve].verdict != NV_VERDICT_HEALTHY)
            return;
        healthy_log = measured->curves.items[curve].log;
    }
    if (healthy_log && nv_curve_lags(&comparison->curves[comparison->worst_curve]))
        NV_PUSH(comparison->findings,
                nv_format("%s is healthy on NVLink alone, which clears NVLink where it ran.", healthy_log));
}

static void note_dip(nv_comparison *comparison)
{
    const nv_curve_verdict *curve = &comparison->curves[comparison->worst_curve];
    if (!nv_curve_lags(curve) || curve->dip == NV_NONE)
        return;
    const nv_measured_point *point = &comparison->measured->points.items[curve->dip];
    NV_PUSH(
        comparison->findings,
        nv_format("Its bandwidth falls by %.0f%% from %s to %s, where a broken part would only cap it. That "
                  "points at a change of NCCL's algorithm, or at a network that drops packets under load.",
                  100 * (1 - rise_of(point)), nv_show_size(point[-1].size_bytes).text,
                  nv_show_size(point->size_bytes).text));
}

/* No cause can stand for this, since the simulated machine may have no network at all. */
static void note_unexpected_network(nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    const nv_measured_curve *curve = &measured->curves.items[comparison->worst_curve];
    uint32_t line = curve->facts.lines[NV_SIGN_NET];
    for (uint32_t i = 0; i < measured->points.count; i++)
        if (measured->points.items[i].curve == comparison->worst_curve &&
            crosses_network(&comparison->simulated[i]))
            return;
    if (line > 0 && nv_curve_lags(&comparison->curves[comparison->worst_curve]))
        NV_PUSH(
            comparison->findings,
            nv_format("%s:%u shows a connection over the network, which these GPUs of %s do not need. If "
                      "they are in several trays, check nvidia-imex-ctl -N and NCCL_MNNVL_ENABLE; if in one "
                      "host, NCCL_P2P_DISABLE, NCCL_SHM_DISABLE and a container for each GPU.",
                      curve->log, line, measured->study.topology->name));
}

static void note_links(nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    bool is_timed = false;
    for (uint32_t i = 0; i < measured->link_errors.count; i++)
        is_timed |= measured->link_errors.items[i].is_timed;
    if (measured->links_read > 0)
        NV_PUSH(comparison->findings,
                nv_format("Of %u NVLinks read, %u %s down, slow or counting errors.", measured->links_read,
                          measured->link_errors.count, measured->link_errors.count == 1 ? "is" : "are"));
    if (is_timed)
        NV_PUSH(comparison->findings,
                nv_format(
                    "Their rates take the errors to have been counted over %s; --counted-over changes that.",
                    nv_show_long_time(measured->counted_over_s).text));
}

/* A curve that says nothing does not outvote one that is healthy. */
static int gravity(const nv_curve_verdict *curve)
{
    return curve->ground == NV_GROUND_NO_LARGE_ROWS ? -1 : 2 * (int)curve->verdict + nv_curve_lags(curve);
}

void nv_judge(nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    nv_curve_verdict *curves = comparison->curves = NV_NEW(nv_curve_verdict, measured->curves.count);
    for (uint32_t curve = 0, first = 0, end = 0; curve < measured->curves.count; curve++, first = end) {
        while (end < measured->points.count && measured->points.items[end].curve == curve)
            end++;
        curves[curve] = judge_curve(comparison, first, end);
    }
    for (uint32_t curve = 0; curve < measured->curves.count; curve++) {
        judge_by_peers(comparison, curve);
        if (measured->curves.items[curve].has_failed)
            judge_failure(&curves[curve]);
    }

    uint32_t worst = NV_NONE;
    for (uint32_t i = 0; i < measured->curves.count; i++)
        if (worst == NV_NONE || NV_ORDER_BY(NV_COMPARE(gravity(&curves[i]), gravity(&curves[worst])),
                                            NV_COMPARE(curves[i].slowdown, curves[worst].slowdown)) > 0)
            worst = i;
    comparison->worst_curve = worst;
    comparison->verdict = worst != NV_NONE ? curves[worst].verdict : NV_VERDICT_UNCLEAR;
    /* A run may have died ahead of its rows, and so have no curve. */
    if (measured->failures.count > 0 && comparison->verdict == NV_VERDICT_HEALTHY)
        comparison->verdict = NV_VERDICT_UNCLEAR;
    if (worst != NV_NONE) {
        note_dip(comparison);
        note_unexpected_network(comparison);
        find_suspects(comparison);
        note_hosts(comparison);
        note_cleared_nvlink(comparison);
    }
    note_links(comparison);
}

static void explain_gap(const nv_comparison *comparison, const nv_curve_verdict *curve, nv_text *text)
{
    double gap = curve->slowdown - curve->expected;
    if (gap > log(2))
        nv_text_add(text, "large messages take %.1f times as long as", exp(gap));
    else
        nv_text_add(text, "large messages take %.1f%% %s than", 100 * fabs(expm1(gap)),
                    gap < 0 ? "less time" : "longer");
    if (curve->ground == NV_GROUND_PEERS)
        nv_text_add(text, " on other hosts.");
    else
        nv_text_add(text, " simulated; nine healthy machines in ten take at most %.1f%% longer.",
                    100 * expm1(curve->spread));
    if (curve->ground == NV_GROUND_FASTER)
        nv_text_add(text,
                    " It is far faster than %s, which is probably another machine; `nvsim import` "
                    "describes yours.",
                    comparison->measured->study.topology->name);
    else if (curve->ground == NV_GROUND_UNALIGNED)
        nv_text_add(text,
                    " But the ranks' parts are not multiples of 16 bytes, which slows NCCL on any machine "
                    "and is not simulated. Run it again with a release of nccl-tests from 2025 or later, "
                    "which rounds them.");
    else if (curve->ground == NV_GROUND_MIDDLE_ROWS)
        nv_text_add(text, " Smaller ones are far slower, which points at NCCL's tuning or other traffic.");
    else if (comparison->verdict == NV_VERDICT_UNCLEAR && nv_curve_lags(curve))
        nv_text_add(text, " That may be a fault, or the simulator's error; the same run on other hosts would "
                          "tell.");
    if (comparison->tried > 0 && comparison->causes.count == 0)
        nv_text_add(text,
                    " None of the %u causes tried fits. Run the test on one node, and on pairs, with "
                    "NCCL_DEBUG=INFO, and give all the logs.",
                    comparison->tried);
}

void nv_verdict_explain(const nv_comparison *comparison, nv_text *text)
{
    const nv_measured *measured = comparison->measured;
    if (measured->failures.count > 0)
        nv_text_add(text, "%s%s. Find out why, whatever the times say: look for Xid in dmesg. ",
                    measured->failures.items[0],
                    measured->failures.count > 1 ? ", and the warnings name other logs that failed" : "");
    if (comparison->worst_curve == NV_NONE) {
        nv_text_add(text, "Counters alone do not show how fast the machine is; add a log of nccl-tests.");
        return;
    }
    const nv_curve_verdict *curve = &comparison->curves[comparison->worst_curve];
    nv_text_add(text, "In ");
    nv_curve_describe(&measured->curves.items[comparison->worst_curve], text);
    if (measured->curves.count > 1)
        nv_text_add(text, " (%s), the worst of %u runs", measured->curves.items[comparison->worst_curve].log,
                    measured->curves.count);
    nv_text_add(text, ", ");
    if (curve->ground == NV_GROUND_NO_LARGE_ROWS)
        nv_text_add(text,
                    "no row reaches %s, so a loss of bandwidth would not show; run the test with -e 1G.",
                    nv_show_size(MIDDLE_BYTES).text);
    else if (curve->ground == NV_GROUND_OTHER_MACHINE)
        nv_text_add(text,
                    "the hosts or GPUs are not those of %s; name the right machine, or describe it with "
                    "`nvsim import`.",
                    measured->study.topology->name);
    else
        explain_gap(comparison, curve, text);
}
