/* Works out which layers are on, and the rate of each kind of fault over a whole machine. */
#include "study/availability/scenario.h"

#include "study/availability/damage.h"

#include <math.h>

nv_recovery nv_scenario_layers(const nv_topology *topology, bool predictive)
{
    nv_recovery recovery = nv_recovery_of(&topology->recovery);
    recovery.on[NV_LAYER_FAILOVER] = topology->reliability.controller_failover;
    recovery.on[NV_LAYER_PREDICTION] = predictive || recovery.on[NV_LAYER_MONITOR];
    recovery.on[NV_LAYER_MONITOR] = false;
    for (uint32_t link = 0; link < topology->link_count; link++) {
        const nv_link_spec *spec = nv_link_at(topology, link).spec;
        recovery.on[NV_LAYER_FEC] |= spec->kind == NV_LINK_NVLINK && spec->fec.n > 0;
        recovery.on[NV_LAYER_ARQ] |= spec->kind == NV_LINK_NVLINK && spec->arq;
    }
    return recovery;
}

static double rate_of(double components, double mtbf_s)
{
    return mtbf_s > 0 ? components / mtbf_s : 0;
}

/* Steady bit errors on links whose ARQ is off, which go straight to link recovery. */
static double unretried_error_rate(const nv_inventory *inventory, const nv_recovery *recovery)
{
    const nv_link_spec *last = NULL;
    double total = 0, each = 0;
    for (uint32_t i = 0; i < inventory->nvlinks.count; i++) {
        const nv_link_spec *spec = nv_link_at(inventory->topology, inventory->nvlinks.items[i]).spec;
        if (spec != last)
            each = spec->arq && recovery->on[NV_LAYER_ARQ]
                       ? 0
                       : nv_link_error_rate(spec, !recovery->on[NV_LAYER_FEC]);
        last = spec;
        total += each;
    }
    return total;
}

static void set_component_rates(nv_scenario *scenario)
{
    const nv_inventory *inventory = scenario->inventory;
    const nv_reliability_spec *spec = &inventory->topology->reliability;
    double *rates = scenario->rates, nodes = 0, links = inventory->nvlinks.count;
    for (uint32_t node = 0; node < inventory->node_count; node++)
        nodes += inventory->node_gpus[node] > 0;
    rates[NV_HAZARD_GPU] = rate_of(inventory->topology->gpu_count, spec->gpu_mtbf_s);
    rates[NV_HAZARD_HOST] = rate_of(nodes, spec->host_mtbf_s);
    rates[NV_HAZARD_SOFTWARE] = rate_of(nodes, spec->software_mtbf_s);
    rates[NV_HAZARD_NIC] = rate_of(inventory->nics.count, spec->nic_mtbf_s);
    rates[NV_HAZARD_NETWORK_LINK] = rate_of(inventory->network_links.count, spec->network_link_mtbf_s);
    rates[NV_HAZARD_NETWORK_SWITCH] = rate_of(inventory->network_switches.count, spec->network_switch_mtbf_s);
    rates[NV_HAZARD_NVSWITCH] = rate_of(inventory->nvswitches.count, spec->nvswitch_mtbf_s);
    rates[NV_HAZARD_CONTROLLER] = rate_of(inventory->controllers.count, spec->controller_mtbf_s);
    rates[NV_HAZARD_LINK] = rate_of(links, spec->link_mtbf_s);
    rates[NV_HAZARD_LANE] = rate_of(links * inventory->lanes, spec->lane_mtbf_s);
    rates[NV_HAZARD_FLAP] = rate_of(links, spec->flap_mtbf_s);
    rates[NV_HAZARD_BURST] = rate_of(links, spec->burst_mtbf_s);

    double error_rate = unretried_error_rate(inventory, &scenario->recovery);
    nv_recovery_outcome outcome = nv_recover_signal_loss(&scenario->recovery, 0);
    if (outcome.layer == NV_LAYER_RECALIBRATION)
        scenario->error_speed = exp(-error_rate * outcome.pause_s);
    else
        rates[NV_HAZARD_BIT_ERROR] = error_rate;
}

nv_scenario nv_scenario_make(const nv_inventory *inventory, const nv_availability_plan *plan,
                             nv_recovery recovery)
{
    nv_scenario scenario = {.inventory = inventory,
                            .plan = plan,
                            .recovery = recovery,
                            .error_slowdown = 1,
                            .error_speed = 1,
                            .sick_speed = 1,
                            .mtbf_s = INFINITY};
    if (plan->job_mtbf_s > 0)
        scenario.rates[NV_HAZARD_JOB] = 1 / plan->job_mtbf_s;
    else
        set_component_rates(&scenario);
    for (int hazard = 0; hazard < NV_HAZARD_COUNT; hazard++)
        scenario.total_rate += scenario.rates[hazard];
    return scenario;
}
