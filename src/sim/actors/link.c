/* A link picks its lanes, has them and its ports brought up, and decides what the scheduler may send over
 * it. After any signal it compares what it is with what its lanes, ports and faults now allow. */
#include "sim/actors/world.h"

bool nv_link_lanes_locked(const nv_world *world, uint32_t link)
{
    const nv_link_actor *actor = &world->links[link];
    for (uint32_t i = actor->lane_count; i-- > 0;) {
        const nv_lane_actor *lane = &world->lanes[actor->first_lane + i];
        if (lane->in_use && (lane->attempt != actor->attempt || lane->state == NV_LANE_TRAINING))
            return false;
    }
    return true;
}

/* The width that the lane policy makes of the live lanes, or 0. */
static uint32_t possible_width(const nv_world *world, uint32_t link)
{
    const nv_link_actor *actor = &world->links[link];
    uint32_t live = 0;
    for (uint32_t i = 0; i < actor->lane_count; i++)
        live += world->lanes[actor->first_lane + i].state != NV_LANE_DEAD;
    uint32_t width = world->topology->links[link].spec->lanes;
    while (width > live)
        width = world->recovery->lane_policy == NV_LANE_POLICY_HALF ? width / 2 : 0;
    return width;
}

/* Why the link cannot be up, or NULL. */
static const char *obstacle(const nv_world *world, uint32_t link)
{
    for (uint32_t end = 0; end < 2; end++) {
        if (world->ports[2 * link + end] == NV_PORT_DEAD)
            return "its switch is dead";
        if (!nv_link_has_port(world, link, end) &&
            world->device_faults[world->topology->links[link].ends[end]])
            return "its GPU is dead";
    }
    NV_EACH_ACTIVE_STRIKE(strike, world, link)
    {
        if (strike->flapped_out && strike->flaps >= world->recovery->flap_limit)
            return "it flapped too often";
        if (strike->flapped_out || world->faults->items[strike->fault].kind == NV_FAULT_LINK_DOWN)
            return "no signal";
    }
    return possible_width(world, link) == 0 ? "a lane is dead" : world->links[link].held_cause;
}

static bool uses_dead_lane(const nv_world *world, const nv_link_actor *actor)
{
    for (uint32_t i = 0; i < actor->lane_count; i++) {
        const nv_lane_actor *lane = &world->lanes[actor->first_lane + i];
        if (lane->in_use && lane->state == NV_LANE_DEAD)
            return true;
    }
    return false;
}

static void go_down(nv_world *world, uint32_t link, const char *cause)
{
    nv_link_actor *actor = &world->links[link];
    bool was_down = actor->state == NV_LINK_STATE_DOWN && actor->down_cause;
    actor->failed_recoveries += world->timed && !was_down && !nv_link_is_up(actor);
    actor->state = NV_LINK_STATE_DOWN;
    actor->down_cause = cause;
    if (was_down)
        return;
    actor->times_down++;
    nv_log_detail(nv_world_log_link(world, link, "down"), "%s", cause);
}

static void choose_lanes(nv_world *world, uint32_t link, nv_signal_kind training)
{
    nv_link_actor *actor = &world->links[link];
    actor->width = possible_width(world, link);
    actor->lanes_moved = false;
    actor->attempt++;
    uint32_t chosen = 0;
    for (uint32_t index = actor->first_lane; index < actor->first_lane + actor->lane_count; index++) {
        nv_lane_actor *lane = &world->lanes[index];
        actor->lanes_moved |=
            lane->state == NV_LANE_DEAD && chosen < world->topology->links[link].spec->lanes;
        lane->in_use = lane->state != NV_LANE_DEAD && chosen < actor->width;
        chosen += lane->in_use;
        if (lane->in_use)
            nv_world_post(world, 0, training, index, actor->attempt);
    }
}

/* Recalibration needs the buffers and credits that isolation gives up. */
static void recover(nv_world *world, uint32_t link, const char *cause)
{
    nv_link_actor *actor = &world->links[link];
    bool in_place = world->timed && world->recovery->recalibration && !actor->isolated;
    if (world->timed && !in_place && !world->recovery->retraining) {
        go_down(world, link, "retraining is off");
        return;
    }
    actor->state = in_place ? NV_LINK_STATE_RECOVERING : NV_LINK_STATE_TRAINING;
    choose_lanes(world, link, in_place ? NV_LANE_RECALIBRATE : NV_LANE_RETRAIN);
    if (world->timed)
        nv_log_detail(nv_world_log_link(world, link, in_place ? "recovering" : "training"), "%s", cause);
}

/* Starts the ports that are not forwarding, and returns whether all are. */
static bool start_ports(nv_world *world, uint32_t link)
{
    bool ready = true;
    for (uint32_t end = 0; end < 2; end++) {
        if (!nv_link_has_port(world, link, end))
            continue;
        nv_port_state state = world->ports[2 * link + end];
        if (state == NV_PORT_ISOLATED)
            nv_world_post(world, 0, NV_PORT_START, 2 * link + end, 0);
        ready &= state == NV_PORT_FORWARDING || state == NV_PORT_DRAINING;
    }
    return ready;
}

/* For how long traffic that was routed here has waited. */
static int64_t silence_ps(const nv_world *world, uint32_t link)
{
    bool silent = world->timed && world->conditions[link].service == NV_LINK_SILENT;
    return silent ? nv_world_now_ps(world) - world->links[link].service_since_ps : 0;
}

static void log_absorbed(nv_world *world, uint32_t link, nv_log_entry *entry, nv_recovery_layer layer)
{
    nv_log_absorbed(entry, layer, silence_ps(world, link));
    world->links[link].layer = NV_MAX(world->links[link].layer, layer);
}

static void come_up(nv_world *world, uint32_t link)
{
    nv_link_actor *actor = &world->links[link];
    uint32_t full_width = world->topology->links[link].spec->lanes;
    nv_recovery_layer layer =
        actor->state == NV_LINK_STATE_RECOVERING ? NV_LAYER_RECALIBRATION : NV_LAYER_RETRAINING;
    actor->state = actor->width < full_width ? NV_LINK_STATE_REDUCED : NV_LINK_STATE_ACTIVE;
    actor->recoveries += world->timed;
    if (actor->isolated)
        nv_world_post(world, 0, NV_MANAGER_READY, 0, link);
    if (!world->timed && !actor->lanes_moved)
        return;

    nv_log_entry *entry =
        nv_world_log_link(world, link, actor->width < full_width ? "reduced_width" : "active");
    if (actor->width < full_width)
        nv_log_detail(entry, "%u of %u lanes", actor->width, full_width);
    else if (actor->lanes_moved)
        nv_log_detail(entry, "on a spare lane");
    log_absorbed(world, link, entry, actor->lanes_moved ? NV_LAYER_LANES : layer);
}

static void assess(nv_world *world, uint32_t link)
{
    const nv_link_actor *actor = &world->links[link];
    const char *cause = obstacle(world, link);
    if (cause)
        go_down(world, link, cause);
    else if (actor->state == NV_LINK_STATE_DOWN)
        recover(world, link, "the fault has passed");
    else if (uses_dead_lane(world, actor) || actor->width != possible_width(world, link))
        recover(world, link, "its lanes changed");
    else if (!nv_link_is_up(actor) && nv_link_lanes_locked(world, link) && start_ports(world, link))
        come_up(world, link);
}

static void escalate(nv_world *world, uint32_t link, bool made_progress)
{
    nv_link_actor *actor = &world->links[link];
    if (!nv_link_is_up(actor))
        return;
    actor->dynamic = true;
    if (made_progress) {
        actor->futile = 0;
    } else if (actor->futile > 0) {
        /* The last recovery was counted when the link came up, but it did not help. */
        actor->recoveries--;
        actor->failed_recoveries++;
    }
    const nv_recovery_spec *recovery = world->recovery;
    if (!recovery->recalibration && !recovery->retraining)
        actor->held_cause = "too many errors, and recovery is off";
    else if (actor->futile++ >= recovery->recovery_limit)
        actor->held_cause = "too many errors: its recoveries made no progress";
    else
        recover(world, link, world->topology->links[link].spec->arq ? "retry limit reached" : "CRC error");
}

static void flap(nv_world *world, uint32_t link, uint32_t strike_index, bool out)
{
    nv_strike *strike = &world->strikes.items[strike_index];
    const nv_fault *fault = &world->faults->items[strike->fault];
    strike->flapped_out = out;
    if (!world->fault_states[strike->fault].active || fault->rate == 0)
        return;
    if (!out) {
        double gap_ps = nv_random_exponential(&world->links[link].random, (double)NV_SECOND / fault->rate);
        nv_world_post(world, nv_round_ps(gap_ps), NV_LINK_FLAP_OUT, link, strike_index);
    } else if (++strike->flaps < world->recovery->flap_limit) {
        nv_world_post(world, fault->outage_ps, NV_LINK_FLAP_BACK, link, strike_index);
    }
}

static void be_isolated(nv_world *world, uint32_t link, bool retired)
{
    nv_link_actor *actor = &world->links[link];
    if (retired)
        actor->held_cause = "drained by the health monitor";
    if (nv_link_is_up(actor))
        go_down(world, link, retired ? actor->held_cause : "drained");
    actor->isolated = true;
    log_absorbed(world, link, nv_world_log_link(world, link, "isolated"),
                 retired ? NV_LAYER_MONITOR : NV_LAYER_ISOLATION);
}

static void be_repaired(nv_link_actor *actor)
{
    actor->held_cause = NULL;
    actor->futile = 0;
    actor->watched = false;
}

/* The mean error rate of the lanes in use, and the worst bursts among them, which are diluted by the rest. */
static void read_errors(const nv_world *world, const nv_link_actor *actor, nv_link_condition *condition)
{
    const nv_lane_actor *lanes = &world->lanes[actor->first_lane];
    double lowest = 1;
    for (uint32_t i = 0; i < actor->lane_count; i++)
        lowest = lanes[i].in_use ? NV_MIN(lowest, lanes[i].ber) : lowest;
    condition->ber = lowest; /* so that equal lanes give exactly their own rate */

    double worst_mean = 0;
    for (uint32_t i = 0; i < actor->lane_count; i++) {
        if (!lanes[i].in_use)
            continue;
        condition->ber += (lanes[i].ber - lowest) / actor->width;
        if (lanes[i].burst == NV_NONE)
            continue;
        uint32_t sharing = 0;
        for (uint32_t other = 0; other < actor->lane_count; other++)
            sharing += lanes[other].in_use && lanes[other].burst == lanes[i].burst;
        const nv_fault *fault = &world->faults->items[lanes[i].burst];
        nv_burst burst = {fault->rate * sharing / actor->width, fault->length_bits, fault->gap_bits};
        if (nv_burst_mean_ber(burst) > worst_mean) {
            worst_mean = nv_burst_mean_ber(burst);
            condition->burst = burst;
        }
    }
}

static void change_service(nv_world *world, uint32_t link, nv_link_service service)
{
    nv_link_actor *actor = &world->links[link];
    if (world->timed) {
        int64_t span_ps = nv_world_now_ps(world) - actor->service_since_ps;
        actor->silent_ps += world->conditions[link].service == NV_LINK_SILENT ? span_ps : 0;
        actor->isolated_ps += world->conditions[link].service == NV_LINK_ISOLATED ? span_ps : 0;
        actor->service_since_ps += span_ps;
    }
    if (service == NV_LINK_SILENT && world->recovery->isolation)
        nv_world_post(world, world->recovery->detect_ps, NV_MANAGER_SILENCE, 0, link);
}

static bool same_condition(const nv_link_condition *a, const nv_link_condition *b)
{
    return a->service == b->service && a->lanes == b->lanes && a->ber == b->ber &&
           a->burst.ber == b->burst.ber && a->burst.length_bits == b->burst.length_bits &&
           a->burst.gap_bits == b->burst.gap_bits;
}

/* Leaves the outcome where the scheduler reads it. */
static void publish(nv_world *world, uint32_t link, bool powering_on)
{
    nv_link_actor *actor = &world->links[link];
    const nv_recovery_spec *recovery = world->recovery;
    nv_link_condition *published = &world->conditions[link];
    nv_link_condition condition = {.may_change = published->may_change || actor->dynamic};
    condition.service = actor->isolated        ? NV_LINK_ISOLATED
                        : nv_link_is_up(actor) ? NV_LINK_UP
                                               : NV_LINK_SILENT;
    if (condition.service == NV_LINK_UP) {
        condition.lanes = actor->width;
        read_errors(world, actor, &condition);
    }
    if (condition.service != published->service || (powering_on && actor->state == NV_LINK_STATE_DOWN))
        change_service(world, link, condition.service);

    /* Links far below the monitor's threshold could not reach it, so they are spared its readings. */
    double mean_ber = condition.ber + nv_burst_mean_ber(condition.burst);
    if (recovery->monitor && !actor->watched && mean_ber >= recovery->monitor_ber / 2) {
        actor->watched = true;
        condition.may_change |= recovery->monitor_drain;
        nv_world_post(world, 0, NV_MONITOR_WATCH, 0, link);
    }
    if (world->network && !same_condition(&condition, published))
        NV_PUSH(world->changed_links, link);
    *published = condition;
}

bool nv_link_handle(void *self, const nv_signal *signal)
{
    nv_world *world = self;
    uint32_t link = signal->element;
    nv_link_actor *actor = &world->links[link];
    switch (signal->what) {
    case NV_LINK_REPAIRED:
        be_repaired(actor);
        break;
    case NV_LINK_FLAP_OUT:
    case NV_LINK_FLAP_BACK:
        flap(world, link, signal->about, signal->what == NV_LINK_FLAP_OUT);
        break;
    case NV_LINK_ESCALATE:
        escalate(world, link, signal->about != 0);
        break;
    case NV_LINK_ISOLATE:
    case NV_LINK_RETIRE:
        be_isolated(world, link, signal->what == NV_LINK_RETIRE);
        break;
    case NV_LINK_READMIT:
        actor->isolated = false;
        nv_world_log_link(world, link, "readmitted");
        break;
    default:
        break;
    }
    assess(world, link);
    publish(world, link, signal->what == NV_LINK_POWER_ON);
    return actor->state == NV_LINK_STATE_TRAINING || actor->state == NV_LINK_STATE_RECOVERING;
}
