#include "study/availability/faults.h"

#include "base/clock.h"
#include "base/random.h"
#include "study/availability/nodes.h"

#include <math.h>

typedef enum {
    PART_NODE,
    PART_LINK,
    PART_HALF_LINK,
    PART_SWITCH,
} part_kind;

typedef struct {
    double at_s;
    part_kind kind;
    uint32_t index;
} repair;

/* The random numbers of one fault. All are drawn whether or not they are needed. */
typedef struct {
    nv_hazard hazard;
    double choice; /* of the component, from 0 to 1 */
    double length; /* exponential, with a mean of 1 */
    double omen;   /* from 0 to 1; below the warning share, the fault is foretold */
} fault_draw;

typedef struct {
    const nv_scenario *scenario;
    const nv_inventory *inventory;
    const nv_reliability_spec *reliability;
    nv_damage *damage;
    nv_history *history;
    nv_node_pool pool;
    NV_ARRAY(repair) repairs; /* a binary heap, soonest first */
    double now_s, speed;
} history_state;

static void plan_repair(history_state *state, part_kind kind, uint32_t index, double after_s)
{
    repair added = {state->now_s + after_s, kind, index};
    NV_PUSH(state->repairs, added);
    uint32_t slot = state->repairs.count - 1;
    for (; slot > 0 && state->repairs.items[(slot - 1) / 2].at_s > added.at_s; slot = (slot - 1) / 2)
        state->repairs.items[slot] = state->repairs.items[(slot - 1) / 2];
    state->repairs.items[slot] = added;
}

static repair take_repair(history_state *state)
{
    repair *heap = state->repairs.items, first = heap[0], last = heap[--state->repairs.count];
    uint32_t slot = 0;
    for (uint32_t child = 1; child < state->repairs.count; slot = child, child = 2 * child + 1) {
        child += child + 1 < state->repairs.count && heap[child + 1].at_s < heap[child].at_s;
        if (heap[child].at_s >= last.at_s)
            break;
        heap[slot] = heap[child];
    }
    heap[slot] = last;
    return first;
}

static void change_part(history_state *state, part_kind kind, uint32_t index, int change)
{
    if (kind == PART_LINK)
        nv_damage_link(state->damage, index, change);
    else if (kind == PART_HALF_LINK)
        nv_damage_half_link(state->damage, index, change);
    else
        nv_damage_switch(state->damage, index, change);
}

static bool is_at_work(const history_state *state, uint32_t device)
{
    const nv_inventory *inventory = state->inventory;
    bool is_shared_switch =
        inventory->topology->devices[device].node == NV_NONE && inventory->levels[device] > 0;
    return is_shared_switch || !state->pool.is_empty[nv_inventory_node(inventory, device)];
}

static void lose_node(history_state *state, uint32_t device, double repair_s)
{
    if (!is_at_work(state, device))
        return;
    nv_node_pool_lose(&state->pool, nv_inventory_node(state->inventory, device));
    plan_repair(state, PART_NODE, 0, repair_s);
}

/* What becomes of a job that has just lost nodes. Rebuilding needs a whole replica among the survivors. */
static nv_verdict climb_lost_nodes(const history_state *state, double capacity_before, uint32_t nodes,
                                   bool foretold)
{
    const nv_scenario *scenario = state->scenario;
    const nv_topology *topology = state->inventory->topology;
    uint32_t unit_gpus =
        NV_MAX(scenario->plan->replica_gpus, topology->gpu_count / NV_MAX(topology->node_count, 1));
    bool survives = capacity_before * topology->gpu_count > (double)nodes * unit_gpus + 0.5;
    if (nv_ladder_has(&scenario->ladder, NV_DEFENCE_REBUILD) && survives &&
        nv_node_pool_capacity(&state->pool) > 0)
        return (nv_verdict){NV_DEFENCE_REBUILD, .pause_s = (double)topology->recovery.rebuild_ps / NV_SECOND};
    if (foretold)
        return (nv_verdict){NV_DEFENCE_PREDICTION, .planned_stop = true};
    return (nv_verdict){.layer = NV_ROLLBACK};
}

static nv_verdict fail_node(history_state *state, uint32_t device, bool foretold)
{
    double capacity = nv_node_pool_capacity(&state->pool);
    lose_node(state, device, state->reliability->node_repair_s);
    return climb_lost_nodes(state, capacity, 1, foretold);
}

/* Adds one device for each node that has a GPU or NIC cut off at the ends of these links. */
static void find_cut_off(const history_state *state, const uint32_t *links, uint32_t count,
                         nv_indices *devices)
{
    for (uint32_t i = 0; i < 2 * count; i++) {
        uint32_t device = state->inventory->topology->links[links[i / 2]].ends[i % 2];
        bool is_new = nv_inventory_link_region(state->inventory, links[i / 2]) != NV_NONE &&
                      nv_damage_cuts_off(state->damage, device);
        for (uint32_t k = 0; is_new && k < devices->count; k++)
            is_new = nv_inventory_node(state->inventory, devices->items[k]) !=
                     nv_inventory_node(state->inventory, device);
        if (is_new)
            NV_PUSH(*devices, device);
    }
}

/* Takes a part out of service as the verdict says. If that cuts off a GPU or NIC, its node is lost instead.
 */
static nv_verdict take_out(history_state *state, part_kind kind, uint32_t index, nv_verdict verdict)
{
    if (verdict.outage_s == 0 && !verdict.half_width)
        return verdict;
    double repair_s =
        kind == PART_SWITCH ? state->reliability->switch_repair_s : state->reliability->link_repair_s;
    double outage_s = verdict.half_width || isinf(verdict.outage_s) ? repair_s : verdict.outage_s;
    kind = verdict.half_width ? PART_HALF_LINK : kind;
    change_part(state, kind, index, 1);

    nv_indices cut_off = {0};
    const nv_device *chip = kind == PART_SWITCH ? &state->inventory->topology->devices[index] : NULL;
    find_cut_off(state, chip ? chip->links : &index, chip ? chip->link_count : 1, &cut_off);
    if (cut_off.count == 0) {
        plan_repair(state, kind, index, outage_s);
        return verdict;
    }
    change_part(state, kind, index, -1);
    double capacity = nv_node_pool_capacity(&state->pool);
    for (uint32_t i = 0; i < cut_off.count; i++)
        lose_node(state, cut_off.items[i], outage_s);
    free(cut_off.items);
    return climb_lost_nodes(state, capacity, cut_off.count, verdict.layer == NV_DEFENCE_PREDICTION);
}

static uint32_t pick(const nv_indices *from, double choice)
{
    return from->items[NV_MIN((uint32_t)(choice * from->count), from->count - 1)];
}

static bool is_foretold(const history_state *state, const fault_draw *draw, double warning_share)
{
    return nv_ladder_has(&state->scenario->ladder, NV_DEFENCE_PREDICTION) && draw->omen < warning_share;
}

/* These three return false if the component is out of service already. */
static bool strike_link(history_state *state, const fault_draw *draw, nv_verdict *verdict)
{
    const nv_inventory *inventory = state->inventory;
    const nv_ladder *ladder = &state->scenario->ladder;
    uint32_t link =
        pick(draw->hazard == NV_HAZARD_NETWORK_LINK ? &inventory->network_links : &inventory->nvlinks,
             draw->choice);
    const nv_link *wire = &inventory->topology->links[link];
    uint32_t lanes = nv_damage_live_lanes(state->damage, link);
    if (lanes == 0 || !is_at_work(state, wire->ends[0]) || !is_at_work(state, wire->ends[1]))
        return false;

    bool foretold = is_foretold(state, draw, state->reliability->link_warning_share);
    *verdict = nv_climb_dead_part(ladder, foretold);
    if (draw->hazard == NV_HAZARD_FLAP)
        *verdict = nv_climb_signal_loss(ladder, draw->length * state->reliability->flap_length_s);
    else if (draw->hazard == NV_HAZARD_BURST)
        *verdict = nv_climb_noise(ladder, wire->spec, draw->length * state->reliability->burst_length_s);
    else if (draw->hazard == NV_HAZARD_BIT_ERROR)
        *verdict = nv_climb_signal_loss(ladder, 0);
    else if (draw->hazard == NV_HAZARD_LANE && (!foretold || nv_ladder_has(ladder, NV_DEFENCE_LANES)))
        *verdict = nv_climb_dead_lane(ladder, wire->spec, lanes == wire->spec->lanes);
    *verdict = take_out(state, PART_LINK, link, *verdict);
    return true;
}

static bool strike_switch(history_state *state, const fault_draw *draw, nv_verdict *verdict)
{
    const nv_inventory *inventory = state->inventory;
    uint32_t device =
        pick(draw->hazard == NV_HAZARD_NVSWITCH ? &inventory->nvswitches : &inventory->network_switches,
             draw->choice);
    if (!is_at_work(state, device))
        return false;
    *verdict = take_out(state, PART_SWITCH, device, nv_climb_dead_part(&state->scenario->ladder, false));
    return true;
}

static bool strike_node(history_state *state, const fault_draw *draw, nv_verdict *verdict)
{
    const nv_topology *topology = state->inventory->topology;
    nv_indices gpus = {topology->gpus, topology->gpu_count, topology->gpu_count};
    uint32_t device = pick(draw->hazard == NV_HAZARD_NIC ? &state->inventory->nics : &gpus, draw->choice);
    if (!is_at_work(state, device))
        return false;
    if (draw->hazard != NV_HAZARD_SOFTWARE)
        *verdict = fail_node(state, device,
                             draw->hazard == NV_HAZARD_GPU &&
                                 is_foretold(state, draw, state->reliability->gpu_warning_share));
    return true;
}

static bool strike(history_state *state, const fault_draw *draw, nv_verdict *verdict)
{
    *verdict = (nv_verdict){.layer = NV_ROLLBACK};
    switch (draw->hazard) {
    case NV_HAZARD_JOB:
        return true;
    case NV_HAZARD_CONTROLLER:
        if (nv_ladder_has(&state->scenario->ladder, NV_DEFENCE_FAILOVER))
            verdict->layer = NV_DEFENCE_FAILOVER;
        return true;
    case NV_HAZARD_GPU:
    case NV_HAZARD_HOST:
    case NV_HAZARD_SOFTWARE:
    case NV_HAZARD_NIC:
        return strike_node(state, draw, verdict);
    case NV_HAZARD_NVSWITCH:
    case NV_HAZARD_NETWORK_SWITCH:
        return strike_switch(state, draw, verdict);
    default:
        return strike_link(state, draw, verdict);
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
    state->speed = scenario->error_speed / step;
    return true;
}

static void deal(history_state *state, nv_blow blow)
{
    if (blow.kind == NV_BLOW_ROLLBACK || blow.kind == NV_BLOW_PLANNED_STOP)
        nv_node_pool_refill(&state->pool);
    blow.capacity = nv_node_pool_capacity(&state->pool);
    blow.speed = state->speed;
    for (uint32_t i = 0; i < state->history->clock_count; i++) {
        nv_job_clock_advance(&state->history->clocks[i], state->now_s);
        nv_job_clock_strike(&state->history->clocks[i], &blow);
    }
}

static bool handle_fault(history_state *state, const fault_draw *draw, nv_error *error)
{
    bool was_running = nv_node_pool_capacity(&state->pool) > 0 && state->speed > 0;
    nv_verdict verdict;
    if (!strike(state, draw, &verdict))
        return true;
    if (!update_speed(state, error))
        return false;
    if (state->speed == 0) /* the fabric is cut between its switches */
        verdict.layer = NV_ROLLBACK;

    nv_blow blow = {.kind = NV_BLOW_NONE};
    if (was_running) {
        state->history->faults[draw->hazard][verdict.layer]++;
        state->history->rollbacks += verdict.layer == NV_ROLLBACK;
        blow = (nv_blow){NV_BLOW_PAUSE, draw->hazard, .pause_s = verdict.pause_s};
        if (verdict.layer == NV_ROLLBACK)
            blow.kind = NV_BLOW_ROLLBACK;
        else if (verdict.planned_stop)
            blow.kind = NV_BLOW_PLANNED_STOP;
    }
    deal(state, blow);
    return true;
}

/* A repaired node rejoins at the job's next start. The job stops for it only if the work that the node would
 * do before the next rollback is worth more than the stop. */
static nv_blow welcome_node(history_state *state)
{
    const nv_scenario *scenario = state->scenario;
    nv_node_pool_return(&state->pool);
    double capacity = nv_node_pool_capacity(&state->pool);
    double gain = nv_node_pool_capacity_if_refilled(&state->pool) - capacity;
    bool rebuilds = nv_ladder_has(&scenario->ladder, NV_DEFENCE_REBUILD);
    double rebuild_s = (double)scenario->ladder.recovery->rebuild_ps / NV_SECOND;
    double stop_s = rebuilds ? rebuild_s : scenario->plan->checkpoint_cost_s + scenario->plan->restart_cost_s;
    if (gain == 0 || (capacity > 0 && gain * scenario->mtbf_s <= capacity * stop_s))
        return (nv_blow){.kind = NV_BLOW_NONE};
    nv_node_pool_refill(&state->pool);
    if (capacity == 0)
        return (nv_blow){.kind = NV_BLOW_NONE};
    return (nv_blow){rebuilds ? NV_BLOW_PAUSE : NV_BLOW_PLANNED_STOP, NV_HAZARD_JOB, .pause_s = stop_s};
}

static bool handle_repair(history_state *state, nv_error *error)
{
    repair done = take_repair(state);
    nv_blow blow = {.kind = NV_BLOW_NONE};
    if (done.kind == PART_NODE)
        blow = welcome_node(state);
    else
        change_part(state, done.kind, done.index, -1);
    if (!update_speed(state, error))
        return false;
    deal(state, blow);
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
        double repair_s = state->repairs.count > 0 ? state->repairs.items[0].at_s : INFINITY;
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
        draw.omen = nv_random_uniform(random);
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
    deal(&state, (nv_blow){.kind = NV_BLOW_NONE});
    ok = ok && run_events(&state, error);
    for (uint32_t i = 0; i < history->clock_count; i++)
        nv_job_clock_advance(&history->clocks[i], history->length_s);
    nv_node_pool_free(&state.pool);
    free(state.repairs.items);
    return ok;
}
