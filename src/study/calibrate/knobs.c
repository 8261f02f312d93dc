/* The parameters that calibration may turn, their bounds, and the rows that each can touch. */
#include "study/calibrate/calibrate.h"

#include "base/clock.h"
#include "hardware/nccl_presets.h"
#include "study/calibrate/sparse_fit.h"
#include "topology/parameters.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define US ((double)NV_US)
/* A parameter that the table gives no bounds stays within this factor of its original value. */
#define USUAL_RANGE 4.0

typedef enum {
    ON_ANY,
    ON_LL,
    ON_LL128,
    ON_SIMPLE,
    ON_TREE,
    ON_NVLS,
    ON_PEERS, /* sends and receives */
    ON_NETWORK,
    ON_LINK_CORES, /* the rest are named after the kind of link */
    ON_LINK_COPIES,
    ON_LINK,
} knob_use;

/* Published figures, such as lane rates, are fitted only on request. Of two that fit alike, the one listed
 * first is changed. */
static const struct {
    const char *path;
    knob_use use;
    double min, max;
} usual_knobs[] = {
    {"nccl.launch", ON_ANY, 0.5 * US, 200 * US},
    {"nvlink.sm_overhead_bytes", ON_LINK_CORES, 16, 128},
    {"nvlink.overhead_bytes", ON_LINK_COPIES, 16, 128},
    {"pcie.sm_overhead_bytes", ON_LINK_CORES, 16, 256},
    {"pcie.overhead_bytes", ON_LINK, 16, 256},
    {"socket.lane_gbps", ON_LINK, 0, 0},
    {"infiniband.overhead_bytes", ON_LINK, 26, 2048},
    {"ethernet.overhead_bytes", ON_LINK, 58, 2048},
    {"nccl.ll_step", ON_LL, 0, 10 * US},
    {"nccl.ll_channel_gbs", ON_LL, 0, 0},
    {"nccl.ll128_step", ON_LL128, 0, 20 * US},
    {"nccl.ll128_setup", ON_LL128, 0, 50 * US},
    {"nccl.ll128_channel_gbs", ON_LL128, 0, 0},
    {"nccl.simple_step", ON_SIMPLE, 0, 50 * US},
    {"nccl.simple_setup", ON_SIMPLE, 0, 100 * US},
    {"nccl.simple_channel_gbs", ON_SIMPLE, 0, 0},
    {"nccl.tree_branch", ON_TREE, 0, 2},
    {"nccl.nvls_step", ON_NVLS, 0, 50 * US},
    {"nccl.nvls_channel_gbs", ON_NVLS, 0, 0},
    {"nccl.peer_setup", ON_PEERS, 0, 50 * US},
    {"nccl.peer_step", ON_PEERS, 0, 50 * US},
    {"nccl.peer_pause", ON_PEERS, 0, 50 * US},
    {"nccl.peer_channel_gbs", ON_PEERS, 0, 0},
    {"nccl.proxy", ON_NETWORK, 0, 100 * US},
    {"nccl.proxy_signal", ON_NETWORK, 0, 100 * US},
};

static bool used_link_of(const char *path, const nv_simulated_point *point)
{
    for (uint32_t kind = 0; kind < NV_LINK_KIND_COUNT; kind++) {
        const char *name = nv_link_kind_name((nv_link_kind)kind);
        if (strncmp(path, name, strlen(name)) == 0)
            return point->link_kinds >> kind & 1;
    }
    return false;
}

static bool touches(const char *path, knob_use use, nv_collective_kind collective,
                    const nv_simulated_point *point)
{
    bool copies = collective == NV_P2P, peers = collective == NV_ALLTOALL || collective == NV_SENDRECV;
    switch (use) {
    case ON_LL:
        return !copies && point->proto == NV_PROTO_LL;
    case ON_LL128:
        return !copies && point->proto == NV_PROTO_LL128;
    case ON_SIMPLE:
        return !copies && point->proto == NV_PROTO_SIMPLE;
    case ON_TREE:
        return point->algo == NV_ALGO_TREE || point->algo == NV_ALGO_NVLS_TREE;
    case ON_NVLS:
        return nv_algo_is_in_switch(point->algo);
    case ON_PEERS:
        return peers || (!copies && point->algo == NV_ALGO_DIRECT);
    case ON_NETWORK:
        return used_link_of("infiniband", point) || used_link_of("ethernet", point);
    case ON_LINK_CORES:
    case ON_LINK_COPIES:
        return copies == (use == ON_LINK_COPIES) && used_link_of(path, point);
    case ON_LINK:
        return used_link_of(path, point);
    default:
        return true;
    }
}

static uint64_t points_touched(const nv_calibration *calibration, const char *path, knob_use use)
{
    const nv_measured *measured = calibration->measured;
    uint64_t points = 0;
    for (uint32_t i = 0; i < calibration->fitted_points.count; i++) {
        uint32_t point = calibration->fitted_points.items[i];
        nv_collective_kind collective =
            measured->curves.items[measured->points.items[point].curve].collective;
        if (touches(path, use, collective, &calibration->before[point]))
            points |= UINT64_C(1) << i;
    }
    return points;
}

bool nv_knob_is_rate(const nv_knob *knob)
{
    return knob->param->type == NV_PARAM_GBS || knob->param->type == NV_PARAM_GBPS;
}

static bool is_continuous(const nv_param *param)
{
    return param &&
           (param->type == NV_PARAM_NUMBER || param->type == NV_PARAM_TIME || param->type == NV_PARAM_GBS ||
            param->type == NV_PARAM_GBPS || param->type == NV_PARAM_LENGTH);
}

static void set_bounds(nv_knob *knob)
{
    knob->min = knob->original / USUAL_RANGE;
    knob->max = knob->original * USUAL_RANGE;
    for (size_t i = 0; i < NV_COUNT(usual_knobs); i++) {
        if (strcmp(usual_knobs[i].path, knob->path) == 0 && usual_knobs[i].max > 0) {
            knob->min = fmin(usual_knobs[i].min, knob->original);
            knob->max = fmax(usual_knobs[i].max, knob->original);
        }
    }
    knob->min = fmax(knob->min, knob->param->min);
    knob->max = fmin(knob->max, knob->param->max);
    knob->min_step = nv_knob_is_rate(knob) ? 0 : (knob->max - knob->min) / 100;
}

static bool add_knob(nv_calibration *calibration, const char *path, uint64_t points, nv_error *error)
{
    nv_parameter parameter;
    if (!nv_topology_parameter(calibration->measured->study.topology, path, &parameter, error))
        return false;
    nv_knob knob = {
        .param = parameter.param, .original = parameter.number, .fitted = parameter.number, .points = points};
    nv_parameter_free(&parameter);
    if (!is_continuous(knob.param))
        return nv_fail(
            error, NV_BAD_INPUT,
            "%s is not a time, a rate or a plain number; try its values with --set or `nvsim sweep`", path);
    for (uint32_t i = 0; i < calibration->knobs.count; i++)
        if (strcmp(calibration->knobs.items[i].path, path) == 0)
            return true;
    knob.path = nv_strdup(path);
    set_bounds(&knob);
    NV_PUSH(calibration->knobs, knob);
    return knob.max > knob.min ||
           nv_fail(error, NV_BAD_INPUT, "%s is 0, which gives no range to search; start it with --set", path);
}

bool nv_knobs_find(nv_calibration *calibration, const nv_strings *paths, nv_error *error)
{
    if (paths->count > NV_FIT_MAX_UNKNOWNS)
        return nv_fail(error, NV_BAD_INPUT, "--fit: more than the limit of %d parameters",
                       NV_FIT_MAX_UNKNOWNS);
    for (uint32_t i = 0; i < paths->count; i++) {
        char *retirement = nv_retired_warning(paths->items[i]);
        if (retirement)
            NV_PUSH(calibration->warnings, nv_format("--fit: %s", retirement));
        else if (!add_knob(calibration, paths->items[i], points_touched(calibration, "", ON_ANY), error))
            return nv_fail_in(error, "--fit");
        free(retirement);
    }
    bool named = calibration->knobs.count > 0;
    for (size_t i = 0; i < NV_COUNT(usual_knobs) && !named; i++) {
        uint64_t points = points_touched(calibration, usual_knobs[i].path, usual_knobs[i].use);
        if (points && !add_knob(calibration, usual_knobs[i].path, points, error))
            return false;
    }
    return true;
}

double nv_knob_round(const nv_knob *knob, double value)
{
    /* Turning a rate into a time and back leaves noise. */
    if (fabs(value - knob->original) <= 1e-9 * knob->original)
        return knob->original;
    char digits[32];
    snprintf(digits, sizeof digits, "%.3e", value);
    const char *end = NULL;
    nv_scan_number(digits, &value, &end);
    return fmin(fmax(knob->param->type == NV_PARAM_TIME ? round(value) : value, knob->min), knob->max);
}

nv_shown nv_knob_show(const nv_knob *knob, double value)
{
    return knob->param->type == NV_PARAM_TIME ? nv_show_exact_time(nv_round_ps(value))
                                              : nv_show_number(value);
}
