/* Draws faults, passes each to the recovery layers, and plans its repair. */
#include "study/availability/history.h"

#include "base/heap.h"
#include "base/random.h"
#include "study/availability/nodes.h"
#include "study/availability/sick.h"

#include <math.h>

typedef struct {
    double at_s;
    nv_part_kind kind;
    uint32_t index;
} repair;

/* The random numbers of one fault. All are drawn whether or not they are needed. */
typedef struct {
    nv_hazard hazard;
    double choice;  /* of the component, from 0 to 1 */
    double length;  /* exponential, with a mean of 1 */
    double warning; /* from 0 to 1; below the warning share, the fault is predicted */
} fault_draw;

typedef struct {
    const nv_scenario *scenario;
    const nv_inventory *inventory;
    const nv_reliability_spec *reliability;
    nv_damage *damage;
    nv_history *history;
    nv_node_pool pool;
    NV_HEAP(repair) repairs; /* by time */
    double now_s, speed;
} history_state;

static void plan_repair(history_state *state, nv_part_kind kind, uint32_t index, double after_s)
{
    double at_s = state->now_s + after_s;
    NV_HEAP_PUSH(state->repairs, nv_heap_key_of(at_s), (repair){at_s, kind, index});
}

static bool is_at_work(const history_state *state, uint32_t device)
{
    const nv_inventory *inventory = state->inventory;
    bool is_shared_switch =
        nv_device_at(inventory->topology, device).node == NV_NONE && inventory->levels[device] > 0;
    return is_shared_switch || !state->pool.is_empty[nv_inventory_node(inventory, device)];
}

static void lose_node(history_state *state, uint32_t device, double repair_s)
{
    if (!is_at_work(state, device))
        return;
    nv_node_pool_lose(&state->pool, nv_inventory_node(state->inventory, device));
    plan_repair(state, NV_PART_NODE, 0, repair_s);
}

/* What becomes of a job that has just lost nodes. Rebuilding needs a whole replica among the survivors. */
static nv_recovery_outcome recover_lost_nodes(const history_state *state, double capacity_before,
                                              uint32_t nodes, bool predicted)
{
    const nv_scenario *scenario = state->scenario;
    const nv_topology *topology = state->inventory->topology;
    uint32_t unit_gpus =
        NV_MAX(scenario->plan->replica_gpus, topology->gpu_count / NV_MAX(topology->node_count, 1));
    bool survives = capacity_before * topology->gpu_count > (double)nodes * unit_gpus + 0.5;
    if (scenario->recovery.on[NV_LAYER_REBUILD] && survives && nv_node_pool_capacity(&state->pool) > 0)
        return nv_recover_at(&scenario->recovery, NV_LAYER_REBUILD);
    if (predicted)
        return (nv_recovery_outcome){NV_LAYER_PREDICTION, .planned_stop = true};
    return (nv_recovery_outcome){.layer = NV_LAYER_ROLLBACK};
}

static nv_recovery_outcome recover_failed_node(history_state *state, uint32_t device, bool predicted)
{
    double capacity = nv_node_pool_capacity(&state->pool);
    lose_node(state, device, state->reliability->node_repair_s);
    return recover_lost_nodes(state, capacity, 1, predicted);
}

/* Adds one device for each new node that has a GPU or NIC cut off at an end of the link. */
static void find_cut_off(const history_state *state, uint32_t link, nv_indices *devices)
{
    for (int end = 0; end < 2; end++) {
        uint32_t device = nv_link_at(state->inventory->topology, link).ends[end];
        bool is_new = nv_inventory_link_region(state->inventory, link) != NV_NONE &&
                      nv_damage_cuts_off(state->damage, device);
        for (uint32_t k = 0; is_new && k < devices->count; k++)
            is_new = nv_inventory_node(state->inventory, devices->items[k]) !=
                     nv_inventory_node(state->inventory, device);
        if (is_new)
            NV_PUSH(*devices, device);
    }
}

/* Takes a part out of service as the outcome says. If that cuts off a GPU or NIC, its node is lost instead.
 */
static nv_recovery_outcome take_out(history_state *state, nv_part_kind kind, uint32_t index,
                                    nv_recovery_outcome outcome)
{
    if (outcome.outage_s == 0 && !outcome.half_width)
        return outcome;
    double repair_s =
        kind == NV_PART_SWITCH ? state->reliability->switch_repair_s : state->reliability->link_repair_s;
    double outage_s = outcome.half_width || isinf(outcome.outage_s) ? repair_s : outcome.outage_s;
    kind = outcome.half_width ? NV_PART_HALF_LINK : kind;
    nv_damage_change(state->damage, kind, index, 1);

    nv_indices cut_off = {0};
    if (kind == NV_PART_SWITCH) {
        nv_device chip = nv_device_at(state->inventory->topology, index);
        for (uint32_t i = 0; i < chip.link_count; i++)
            find_cut_off(state, nv_device_link(chip, i), &cut_off);
    } else {
        find_cut_off(state, index, &cut_off);
    }
    if (cut_off.count == 0) {
        plan_repair(state, kind, index, outage_s);
        return outcome;
    }
    nv_damage_change(state->damage, kind, index, -1);
    double capacity = nv_node_pool_capacity(&state->pool);
    for (uint32_t i = 0; i < cut_off.count; i++)
        lose_node(state, cut_off.items[i], outage_s);
    free(cut_off.items);
    return recover_lost_nodes(state, capacity, cut_off.count, outcome.layer == NV_LAYER_PREDICTION);
}

static uint32_t pick(const nv_indices *from, double choice)
{
    return from->items[NV_MIN((uint32_t)(choice * from->count), from->count - 1)];
}

static bool is_predicted(const history_state *state, const fault_draw *draw, double warning_share)
{
    return state->scenario->recovery.on[NV_LAYER_PREDICTION] && draw->warning < warning_share;
}

/* Each fault_ function returns false if the component that it draws is out of service already. */
static bool fault_link(history_state *state, const fault_draw *draw, nv_recovery_outcome *outcome)
{
    const nv_inventory *inventory = state->inventory;
    const nv_recovery *recovery = &state->scenario->recovery;
    uint32_t link =
        pick(draw->hazard == NV_HAZARD_NETWORK_LINK ? &inventory->network_links : &inventory->nvlinks,
             draw->choice);
    nv_link wire = nv_link_at(inventory->topology, link);
    uint32_t lanes = nv_damage_live_lanes(state->damage, link);
    if (lanes == 0 || !is_at_work(state, wire.ends[0]) || !is_at_work(state, wire.ends[1]))
        return false;

    bool predicted = is_predicted(state, draw, state->reliability->link_warning_share);
    *outcome = nv_recover_dead_part(recovery, predicted);
    if (draw->hazard == NV_HAZARD_FLAP)
        *outcome = nv_recover_signal_loss(recovery, draw->length * state->reliability->flap_length_s);
    else if (draw->hazard == NV_HAZARD_BURST)
        *outcome = nv_recover_noise(recovery, wire.spec, draw->length * state->reliability->burst_length_s);
    else if (draw->hazard == NV_HAZARD_BIT_ERROR)
        *outcome = nv_recover_signal_loss(recovery, 0);
    else if (draw->hazard == NV_HAZARD_LANE && (!predicted || recovery->on[NV_LAYER_LANES]))
        *outcome = lanes == wire.spec->lanes ? nv_recover_dead_lane(recovery, wire.spec)
                                             : nv_recover_dead_part(recovery, false);
    *outcome = take_out(state, NV_PART_LINK, link, *outcome);
    return true;
}

static bool fault_switch(history_state *state, const fault_draw *draw, nv_recovery_outcome *outcome)
{
    const nv_inventory *inventory = state->inventory;
    uint32_t device =
        pick(draw->hazard == NV_HAZARD_NVSWITCH ? &inventory->nvswitches : &inventory->network_switches,
             draw->choice);
    if (!is_at_work(state, device))
        return false;
    *outcome =
        take_out(state, NV_PART_SWITCH, device, nv_recover_dead_part(&state->scenario->recovery, false));
    return true;
}

static bool fault_node(history_state *state, const fault_draw *draw, nv_recovery_outcome *outcome)
{
    const nv_topology *topology = state->inventory->topology;
    nv_indices gpus = {topology->gpus, topology->gpu_count, topology->gpu_count};
    uint32_t device = pick(draw->hazard == NV_HAZARD_NIC ? &state->inventory->nics : &gpus, draw->choice);
    if (!is_at_work(state, device))
        return false;
    if (draw->hazard != NV_HAZARD_SOFTWARE)
        *outcome = recover_failed_node(state, device,
                                       draw->hazard == NV_HAZARD_GPU &&
                                           is_predicted(state, draw, state->reliability->gpu_warning_share));
    return true;
}

static bool fault_component(history_state *state, const fault_draw *draw, nv_recovery_outcome *outcome)
{
    *outcome = (nv_recovery_outcome){.layer = NV_LAYER_ROLLBACK};
    switch (draw->hazard) {
    case NV_HAZARD_JOB:
        return true;
    case NV_HAZARD_CONTROLLER:
        *outcome = nv_recover_at(&state->scenario->recovery, NV_LAYER_FAILOVER);
        return true;
    case NV_HAZARD_GPU:
    case NV_HAZARD_HOST:
    case NV_HAZARD_SOFTWARE:
    case NV_HAZARD_NIC:
        return fault_node(state, draw, outcome);
    case NV_HAZARD_NVSWITCH:
    case NV_HAZARD_NETWORK_SWITCH:
        return fault_switch(state, draw, outcome);
    default:
        return fault_link(state, draw, outcome);
    }
}

static bool update_speed(history_state *state, nv_error *error)
{
    const nv_scenario *scenario = state->scenario;
    double slowdowns[NV_TIER_COUNT], step = 1;
    if (state->history->clock_count == 0)
        return true;
    if (!nv_damage_slowdowns(state->damage, slowdowns, error))
        return false;
    slowdowns[NV_TIER_NVLINK] *= scenario->error_slowdown;
    for (int tier = 0; tier < NV_TIER_COUNT; tier++)
        step += isinf(slowdowns[tier]) ? INFINITY : scenario->plan->comm_shares[tier] * (slowdowns[tier] - 1);
    state->speed = scenario->error_speed * scenario->sick_speed / step;
    return true;
}

static void apply(history_state *state, nv_impact impact)
{
    if (impact.kind == NV_IMPACT_ROLLBACK || impact.kind == NV_IMPACT_PLANNED_STOP)
        nv_node_pool_refill(&state->pool);
    impact.capacity = nv_node_pool_capacity(&state->pool);
    impact.speed = state->speed;
    for (uint32_t i = 0; i < state->history->clock_count; i++) {
        nv_job_clock_advance(&state->history->clocks[i], state->now_s);
        nv_job_clock_apply(&state->history->clocks[i], &impact);
    }
}

static bool handle_fault(history_state *state, const fault_draw *draw, nv_error *error)
{
    bool was_running = nv_node_pool_capacity(&state->pool) > 0 && state->speed > 0;
    nv_recovery_outcome outcome;
    if (!fault_component(state, draw, &outcome))
        return true;
    if (!update_speed(state, error))
        return false;
    if (state->speed == 0) /* the fabric is cut between its switches */
        outcome.layer = NV_LAYER_ROLLBACK;

    nv_impact impact = {.kind = NV_IMPACT_NONE};
    if (was_running) {
        state->history->faults[draw->hazard][outcome.layer]++;
        state->history->rollbacks += outcome.layer == NV_LAYER_ROLLBACK;
        impact = (nv_impact){NV_IMPACT_PAUSE, draw->hazard, .pause_s = outcome.pause_s};
        if (outcome.layer == NV_LAYER_ROLLBACK)
            impact.kind = NV_IMPACT_ROLLBACK;
        else if (outcome.planned_stop)
            impact.kind = NV_IMPACT_PLANNED_STOP;
    }
    apply(state, impact);
    return true;
}

/* A repaired node rejoins at the job's next start. The job stops for it only if the work that the node would
 * do before the next rollback is worth more than the stop. */
static nv_impact readmit_node(history_state *state)
{
    const nv_scenario *scenario = state->scenario;
    nv_node_pool_return(&state->pool);
    double capacity = nv_node_pool_capacity(&state->pool);
    double gain = nv_node_pool_capacity_if_refilled(&state->pool) - capacity;
    bool rebuilds = scenario->recovery.on[NV_LAYER_REBUILD];
    double rebuild_s = nv_recover_at(&scenario->recovery, NV_LAYER_REBUILD).pause_s;
    double stop_s = rebuilds ? rebuild_s : scenario->plan->checkpoint_cost_s + scenario->plan->restart_cost_s;
    if (gain == 0 || (capacity > 0 && gain * scenario->mtbf_s <= capacity * stop_s))
        return (nv_impact){.kind = NV_IMPACT_NONE};
    nv_node_pool_refill(&state->pool);
    if (capacity == 0)
        return (nv_impact){.kind = NV_IMPACT_NONE};
    return (nv_impact){rebuilds ? NV_IMPACT_PAUSE : NV_IMPACT_PLANNED_STOP, NV_HAZARD_JOB, .pause_s = stop_s};
}

static bool handle_repair(history_state *state, nv_error *error)
{
    repair done = NV_HEAP_POP(state->repairs);
    nv_impact impact = {.kind = NV_IMPACT_NONE};
    if (done.kind == NV_PART_NODE)
        impact = readmit_node(state);
    else
        nv_damage_change(state->damage, done.kind, done.index, -1);
    if (!update_speed(state, error))
        return false;
    apply(state, impact);
    return true;
}

static bool drain(history_state *state, nv_error *error)
{
    const nv_sick_parts *parts = state->scenario->drained;
    if (!parts)
        return true;
    for (uint32_t i = 0; i < parts->nodes.count; i++)
        lose_node(state, parts->nodes.items[i], state->reliability->node_repair_s);
    for (uint32_t i = 0; i < parts->switches.count; i++) {
        nv_damage_change(state->damage, NV_PART_SWITCH, parts->switches.items[i], 1);
        plan_repair(state, NV_PART_SWITCH, parts->switches.items[i], state->reliability->switch_repair_s);
    }
    for (uint32_t i = 0; i < parts->links.count; i++) {
        nv_damage_change(state->damage, NV_PART_LINK, parts->links.items[i], 1);
        plan_repair(state, NV_PART_LINK, parts->links.items[i], state->reliability->link_repair_s);
    }
    if (!update_speed(state, error))
        return false;
    apply(state, (nv_impact){NV_IMPACT_PLANNED_STOP, .hazard = NV_HAZARD_JOB});
    return true;
}

static double draw_gap_s(nv_random *random, double rate)
{
    return rate > 0 ? nv_random_exponential(random, 1 / rate) : INFINITY;
}

static bool run_events(history_state *state, nv_error *error)
{
    const double *rates = state->scenario->rates;
    nv_random streams[NV_HAZARD_COUNT];
    double next_s[NV_HAZARD_COUNT];
    for (int hazard = 0; hazard < NV_HAZARD_COUNT; hazard++) {
        streams[hazard] =
            nv_random_stream(state->scenario->plan->seed, nv_hazard_names[hazard], state->history->number);
        next_s[hazard] = draw_gap_s(&streams[hazard], rates[hazard]);
    }
    for (bool ok = true; ok;) {
        fault_draw draw = {0};
        for (nv_hazard hazard = 1; hazard < NV_HAZARD_COUNT; hazard++)
            draw.hazard = next_s[hazard] < next_s[draw.hazard] ? hazard : draw.hazard;
        double repair_s = state->repairs.count > 0 ? state->repairs.items[0].value.at_s : INFINITY;
        state->now_s = fmin(repair_s, next_s[draw.hazard]);
        if (state->now_s >= state->history->length_s)
            return true;
        if (repair_s == state->now_s) {
            ok = handle_repair(state, error);
            continue;
        }
        nv_random *random = &streams[draw.hazard];
        draw.choice = nv_random_uniform(random);
        draw.length = nv_random_exponential(random, 1);
        draw.warning = nv_random_uniform(random);
        next_s[draw.hazard] += draw_gap_s(random, rates[draw.hazard]);
        ok = handle_fault(state, &draw, error);
        if (state->history->rollbacks > 0 && state->history->rollbacks == state->history->enough_rollbacks)
            state->history->length_s = state->now_s;
    }
    return false;
}

bool nv_history_run(const nv_scenario *scenario, nv_damage *damage, nv_history *history, nv_error *error)
{
    history_state state = {.scenario = scenario,
                           .inventory = scenario->inventory,
                           .reliability = &scenario->inventory->topology->reliability,
                           .damage = damage,
                           .history = history,
                           .pool = nv_node_pool_create(scenario->inventory, scenario->plan),
                           .speed = 1};
    nv_damage_reset(damage);
    bool ok = update_speed(&state, error);
    apply(&state, (nv_impact){.kind = NV_IMPACT_NONE});
    ok = ok && drain(&state, error) && run_events(&state, error);
    for (uint32_t i = 0; i < history->clock_count; i++)
        nv_job_clock_advance(&history->clocks[i], history->length_s);
    nv_node_pool_free(&state.pool);
    free(state.repairs.items);
    return ok;
}
