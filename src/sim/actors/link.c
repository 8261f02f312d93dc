/* A link picks its lanes, has them and its ports brought up, and decides what the scheduler may send over
 * it. After any signal it compares what it is with what its lanes, ports and faults now allow. */
#include "sim/actors/actors.h"

static nv_link_actor *own_state(nv_actors *actors, uint32_t link)
{
    return &nv_link_parts_of(actors, link)->link;
}

bool nv_link_lanes_locked(const nv_actors *actors, uint32_t link)
{
    const nv_link_parts *parts = nv_link_parts_of(actors, link);
    for (uint32_t i = parts->lane_count; i-- > 0;)
        if (nv_link_uses_lane(&parts->link, i) &&
            (parts->lanes[i].attempt != parts->link.attempt || parts->lanes[i].state == NV_LANE_TRAINING))
            return false;
    return true;
}

/* A bit for each lane that is dead. */
static uint64_t dead_lanes(const nv_link_parts *parts)
{
    uint64_t dead = 0;
    for (uint32_t i = 0; i < parts->lane_count; i++)
        dead |= (uint64_t)(parts->lanes[i].state == NV_LANE_DEAD) << i;
    return dead;
}

/* The width that the lane policy makes of the live lanes, or 0. */
static uint32_t possible_width(const nv_actors *actors, uint32_t link)
{
    return nv_recovery_width(&actors->recovery, nv_link_at(actors->topology, link).spec,
                             (uint32_t)__builtin_popcountll(dead_lanes(nv_link_parts_of(actors, link))));
}

/* Why the link cannot be up, or NULL. */
static const char *obstacle(const nv_actors *actors, uint32_t link)
{
    const nv_link_actor *actor = nv_link_actor_of(actors, link);
    for (uint32_t end = 0; end < 2; end++) {
        if (nv_link_parts_of(actors, link)->ports[end] == NV_PORT_DEAD)
            return "its switch is dead";
        if (!nv_link_has_port(actors, link, end) &&
            actors->device_faults[nv_link_at(actors->topology, link).ends[end]])
            return "its GPU is dead";
    }
    for (uint32_t i = actor->sites.count; i-- > 0;) {
        const nv_site_state *site = &actor->sites.items[i];
        if (!actors->fault_states[site->fault].active)
            continue;
        if (site->flapped_out && site->flaps >= actors->recovery.spec->flap_limit)
            return "it flapped too often";
        if (site->flapped_out || actors->faults->items[site->fault].kind == NV_FAULT_LINK_DOWN)
            return "no signal";
    }
    return possible_width(actors, link) == 0 ? "a lane is dead" : actor->held_cause;
}

static void go_down(nv_actors *actors, uint32_t link, const char *cause)
{
    nv_link_actor *actor = own_state(actors, link);
    bool was_down = actor->state == NV_LINK_STATE_DOWN && actor->down_cause;
    actor->failed_recoveries += actors->timed && !was_down && !nv_link_is_up(actor);
    actor->state = NV_LINK_STATE_DOWN;
    actor->down_cause = cause;
    if (was_down)
        return;
    actor->times_down++;
    NV_LOG_DETAIL(nv_actors_log_link(actors, link, "down"), "%s", cause);
}

static void choose_lanes(nv_actors *actors, uint32_t link, nv_signal_kind training)
{
    nv_link_actor *actor = own_state(actors, link);
    actor->width = possible_width(actors, link);
    actor->lanes_moved = false;
    actor->attempt++;
    actor->lanes_in_use = 0;
    const nv_link_parts *parts = nv_link_parts_of(actors, link);
    for (uint32_t lane = 0, chosen = 0; lane < parts->lane_count; lane++) {
        if (parts->lanes[lane].state == NV_LANE_DEAD) {
            actor->lanes_moved |= chosen < nv_link_at(actors->topology, link).spec->lanes;
        } else if (chosen < actor->width) {
            chosen++;
            actor->lanes_in_use |= UINT64_C(1) << lane;
            nv_actors_post_part(actors, 0, training, link, lane, actor->attempt);
        }
    }
}

/* Recalibrates or retrains, if a layer that is on allows it. Bring-up is a training whatever is on. */
static void recover(nv_actors *actors, uint32_t link, const char *cause)
{
    nv_link_actor *actor = own_state(actors, link);
    nv_recovery_layer layer = nv_recovery_first_on(&actors->recovery, nv_recovery_training(actor->isolated));
    bool in_place = actors->timed && layer == NV_LAYER_RECALIBRATION;
    if (actors->timed && layer > NV_LAYER_RETRAINING) {
        go_down(actors, link, "retraining is off");
        return;
    }
    actor->state = in_place ? NV_LINK_STATE_RECOVERING : NV_LINK_STATE_TRAINING;
    choose_lanes(actors, link, in_place ? NV_LANE_RECALIBRATE : NV_LANE_RETRAIN);
    if (actors->timed)
        NV_LOG_DETAIL(nv_actors_log_link(actors, link, in_place ? "recovering" : "training"), "%s", cause);
}

/* Starts the isolated ports, and returns whether all have their credits. A draining port has kept them, to
 * send what it holds. */
static bool start_ports(nv_actors *actors, uint32_t link)
{
    bool ready = true;
    for (uint32_t end = 0; end < 2; end++) {
        if (!nv_link_has_port(actors, link, end))
            continue;
        nv_port_state state = nv_link_parts_of(actors, link)->ports[end];
        if (state == NV_PORT_ISOLATED)
            nv_actors_post_part(actors, 0, NV_PORT_START, link, end, 0);
        ready &= state == NV_PORT_FORWARDING || state == NV_PORT_DRAINING;
    }
    return ready;
}

/* For how long traffic that was routed here has waited. */
static int64_t silence_ps(const nv_actors *actors, uint32_t link)
{
    bool silent = actors->timed && nv_service_of(actors, link) == NV_LINK_SILENT;
    return silent ? nv_actors_now_ps(actors) - nv_link_actor_of(actors, link)->service_since_ps : 0;
}

static void log_absorbed(nv_actors *actors, uint32_t link, nv_log_entry *entry, nv_recovery_layer layer)
{
    nv_log_absorbed(entry, layer, silence_ps(actors, link));
    nv_link_actor *actor = own_state(actors, link);
    actor->layer = NV_MAX(actor->layer, layer);
}

static void come_up(nv_actors *actors, uint32_t link)
{
    nv_link_actor *actor = own_state(actors, link);
    uint32_t full_width = nv_link_at(actors->topology, link).spec->lanes;
    nv_recovery_layer layer =
        actor->state == NV_LINK_STATE_RECOVERING ? NV_LAYER_RECALIBRATION : NV_LAYER_RETRAINING;
    actor->state = actor->width < full_width ? NV_LINK_STATE_REDUCED : NV_LINK_STATE_ACTIVE;
    actor->recoveries += actors->timed;
    if (actor->isolated)
        nv_actors_post(actors, 0, NV_MANAGER_READY, 0, link);
    if (!actors->timed && !actor->lanes_moved)
        return;

    nv_log_entry *entry =
        nv_actors_log_link(actors, link, actor->width < full_width ? "reduced_width" : "active");
    if (actor->width < full_width)
        NV_LOG_DETAIL(entry, "%u of %u lanes", actor->width, full_width);
    else if (actor->lanes_moved)
        NV_LOG_DETAIL(entry, "on a spare lane");
    log_absorbed(actors, link, entry, actor->lanes_moved ? NV_LAYER_LANES : layer);
}

static void assess(nv_actors *actors, uint32_t link)
{
    const nv_link_actor *actor = nv_link_actor_of(actors, link);
    const char *cause = obstacle(actors, link);
    if (cause)
        go_down(actors, link, cause);
    else if (actor->state == NV_LINK_STATE_DOWN)
        recover(actors, link, "the fault has passed");
    else if ((actor->lanes_in_use & dead_lanes(nv_link_parts_of(actors, link))) != 0 ||
             actor->width != possible_width(actors, link))
        recover(actors, link, "its lanes changed");
    else if (!nv_link_is_up(actor) && nv_link_lanes_locked(actors, link) && start_ports(actors, link))
        come_up(actors, link);
}

static void escalate(nv_actors *actors, uint32_t link, bool made_progress)
{
    nv_link_actor *actor = own_state(actors, link);
    if (!nv_link_is_up(actor))
        return;
    actor->dynamic = true;
    if (made_progress) {
        actor->futile_recoveries = 0;
    } else if (actor->futile_recoveries > 0) {
        /* The last recovery was counted when the link came up, but it did not help. */
        actor->recoveries--;
        actor->failed_recoveries++;
    }
    if (nv_recovery_first_on(&actors->recovery, NV_LAYER_RECALIBRATION) > NV_LAYER_RETRAINING)
        actor->held_cause = "too many errors, and recovery is off";
    else if (actor->futile_recoveries++ >= actors->recovery.spec->recovery_limit)
        actor->held_cause = "too many errors: its recoveries made no progress";
    else
        recover(actors, link,
                nv_link_at(actors->topology, link).spec->arq ? "retry limit reached" : "CRC error");
}

static void set_in_outage(nv_actors *actors, nv_link_actor *actor, bool in_outage)
{
    actors->disturbances.links_out += (uint32_t)in_outage - (uint32_t)actor->in_outage;
    actor->in_outage = in_outage;
}

/* The last flap leaves the link down, so no sample of the others stands for it, and no skip may come upon it.
 */
static void count_flap(nv_actors *actors, nv_link_actor *actor, nv_site_state *site)
{
    nv_disturbances *disturbances = &actors->disturbances;
    int64_t flaps_left = (int64_t)actors->recovery.spec->flap_limit - ++site->flaps;
    set_in_outage(actors, actor, flaps_left > 0);
    disturbances->outages++;
    disturbances->other_changes += flaps_left <= 1;
    disturbances->links_failing += flaps_left == 1;
    disturbances->links_failing -= flaps_left == 0 && site->flaps > 1;
}

static void flap(nv_actors *actors, uint32_t link, uint32_t site_index, bool out)
{
    nv_link_actor *actor = own_state(actors, link);
    nv_site_state *site = &actor->sites.items[site_index];
    const nv_fault *fault = &actors->faults->items[site->fault];
    site->flapped_out = out;
    if (!actors->fault_states[site->fault].active || fault->rate == 0)
        return;
    if (!out) {
        double gap_ps = nv_random_exponential(&actor->random, (double)NV_SECOND / fault->rate);
        nv_actors_post(actors, nv_round_ps(gap_ps), NV_LINK_FLAP_OUT, link, site_index);
        return;
    }
    count_flap(actors, actor, site);
    if (site->flaps < actors->recovery.spec->flap_limit)
        nv_actors_post(actors, fault->outage_ps, NV_LINK_FLAP_BACK, link, site_index);
}

static void be_isolated(nv_actors *actors, uint32_t link, bool retired)
{
    nv_link_actor *actor = own_state(actors, link);
    if (retired)
        actor->held_cause = "drained by the health monitor";
    if (nv_link_is_up(actor))
        go_down(actors, link, retired ? actor->held_cause : "drained");
    actor->draining = false;
    actor->isolated = true;
    log_absorbed(actors, link, nv_actors_log_link(actors, link, "isolated"),
                 retired ? NV_LAYER_MONITOR : NV_LAYER_ISOLATION);
}

static void be_repaired(nv_link_actor *actor)
{
    actor->held_cause = NULL;
    actor->futile_recoveries = 0;
    actor->watched = false;
}

/* The mean error rate of the lanes in use, and the worst bursts among them, which are diluted by the rest. */
static void read_errors(const nv_actors *actors, const nv_link_parts *parts, nv_link_condition *condition)
{
    const nv_link_actor *actor = &parts->link;
    const nv_lane_actor *lanes = parts->lanes;
    double lowest = 1;
    for (uint32_t i = 0; i < parts->lane_count; i++)
        lowest = nv_link_uses_lane(actor, i) ? NV_MIN(lowest, lanes[i].ber) : lowest;
    condition->ber = lowest; /* so that equal lanes give exactly their own rate */

    double worst_mean = 0;
    for (uint32_t i = 0; i < parts->lane_count; i++) {
        if (!nv_link_uses_lane(actor, i))
            continue;
        condition->ber += (lanes[i].ber - lowest) / actor->width;
        if (lanes[i].burst == NV_NONE)
            continue;
        uint32_t sharing = 0;
        for (uint32_t other = 0; other < parts->lane_count; other++)
            sharing += nv_link_uses_lane(actor, other) && lanes[other].burst == lanes[i].burst;
        nv_burst burst = actors->faults->items[lanes[i].burst].burst;
        burst.ber = burst.ber * sharing / actor->width;
        if (nv_burst_mean_ber(burst) > worst_mean) {
            worst_mean = nv_burst_mean_ber(burst);
            condition->burst = burst;
        }
    }
}

/* The most that any link_slow which is on takes from it. */
static double rate_lost(const nv_actors *actors, const nv_link_actor *actor)
{
    double lost = 0;
    for (uint32_t i = 0; i < actor->sites.count; i++) {
        uint32_t fault = actor->sites.items[i].fault;
        if (actors->faults->items[fault].kind == NV_FAULT_LINK_SLOW && actors->fault_states[fault].active)
            lost = NV_MAX(lost, 1 - actors->faults->items[fault].rate);
    }
    return lost;
}

static void change_service(nv_actors *actors, uint32_t link, nv_link_service service)
{
    nv_link_actor *actor = own_state(actors, link);
    if (actors->timed) {
        int64_t span_ps = nv_actors_now_ps(actors) - actor->service_since_ps;
        actor->silent_ps += nv_service_of(actors, link) == NV_LINK_SILENT ? span_ps : 0;
        actor->isolated_ps += nv_service_of(actors, link) == NV_LINK_ISOLATED ? span_ps : 0;
        actor->service_since_ps += span_ps;
    }
    if (service == NV_LINK_SILENT && actors->recovery.on[NV_LAYER_ISOLATION])
        nv_actors_post(actors, actors->recovery.spec->detect_ps, NV_MANAGER_SILENCE, 0, link);
    if (service == NV_LINK_DRAINING)
        nv_actors_post(actors, 0, NV_MANAGER_DRAINING, 0, link);
}

static bool same_condition(const nv_link_condition *a, const nv_link_condition *b)
{
    return a->service == b->service && a->lanes == b->lanes && a->rate_lost == b->rate_lost &&
           a->ber == b->ber && a->burst.ber == b->burst.ber && a->burst.length_bits == b->burst.length_bits &&
           a->burst.gap_bits == b->burst.gap_bits;
}

/* Leaves the outcome where the scheduler reads it. */
static void publish(nv_actors *actors, uint32_t link, bool powering_on)
{
    nv_link_actor *actor = own_state(actors, link);
    nv_link_condition *published =
        &actors->conditions.entries.items[nv_condition_number(&actors->conditions, link)].condition;
    nv_link_condition condition = {.may_change = published->may_change || actor->dynamic};
    condition.service = actor->isolated ? NV_LINK_ISOLATED : NV_LINK_SILENT;
    if (!actor->isolated && nv_link_is_up(actor)) {
        condition.service = actor->draining ? NV_LINK_DRAINING : NV_LINK_UP;
        condition.lanes = actor->width;
        condition.rate_lost = rate_lost(actors, actor);
        read_errors(actors, nv_link_parts_of(actors, link), &condition);
    }
    if (condition.service != published->service || (powering_on && actor->state == NV_LINK_STATE_DOWN))
        change_service(actors, link, condition.service);

    double mean_ber = condition.ber + nv_burst_mean_ber(condition.burst);
    if (!actor->watched && nv_monitor_watches(actors, mean_ber)) {
        actor->watched = true;
        condition.may_change |= actors->recovery.on[NV_LAYER_MONITOR];
        nv_actors_post(actors, 0, NV_MONITOR_WATCH, 0, link);
    }
    if (actors->network && !same_condition(&condition, published)) {
        NV_PUSH(actors->changed_links, link);
        actors->disturbances.other_changes += !actor->in_outage;
    }
    if (condition.service != NV_LINK_SILENT)
        set_in_outage(actors, actor, false);
    *published = condition;
}

bool nv_link_handle(void *self, const nv_signal *signal)
{
    nv_actors *actors = self;
    uint32_t link = signal->element;
    nv_link_actor *actor = own_state(actors, link);
    switch (signal->what) {
    case NV_LINK_REPAIRED:
        be_repaired(actor);
        break;
    case NV_LINK_FLAP_OUT:
    case NV_LINK_FLAP_BACK:
        flap(actors, link, signal->about, signal->what == NV_LINK_FLAP_OUT);
        break;
    case NV_LINK_ESCALATE:
        escalate(actors, link, signal->about != 0);
        break;
    case NV_LINK_DRAIN:
        actor->draining = true;
        break;
    case NV_LINK_ISOLATE:
    case NV_LINK_RETIRE:
        be_isolated(actors, link, signal->what == NV_LINK_RETIRE);
        break;
    case NV_LINK_READMIT:
        actor->isolated = false;
        nv_actors_log_link(actors, link, "readmitted");
        break;
    default:
        break;
    }
    assess(actors, link);
    publish(actors, link, signal->what == NV_LINK_POWER_ON);
    return actor->state == NV_LINK_STATE_TRAINING || actor->state == NV_LINK_STATE_RECOVERING;
}
