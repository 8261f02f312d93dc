/* A lane trains when its link asks, locks, and is noisy or dead while faults say so. */
#include "sim/actors/actors.h"

static double mean_burst_ber(const nv_actors *actors, uint32_t fault_index)
{
    return fault_index == NV_NONE ? 0 : nv_burst_mean_ber(actors->faults->items[fault_index].burst);
}

/* Takes on the worst of the faults now on it; of equal bursts, the later. Returns whether one kills it. */
static bool read_faults(const nv_actors *actors, uint32_t link, uint32_t number, nv_lane_actor *lane)
{
    const nv_link_actor *owner = nv_link_actor_of(actors, link);
    bool dead = false;
    double ber = -1;
    lane->burst = NV_NONE;
    for (uint32_t i = owner->sites.count; i-- > 0;) {
        const nv_site_state *site = &owner->sites.items[i];
        if (!actors->fault_states[site->fault].active || (site->lane != NV_NONE && site->lane != number))
            continue;
        nv_fault_kind kind = actors->faults->items[site->fault].kind;
        dead |= kind == NV_FAULT_LANE_DOWN;
        if (kind == NV_FAULT_BER)
            ber = NV_MAX(ber, actors->fault_states[site->fault].rate);
        if (kind == NV_FAULT_BURST &&
            mean_burst_ber(actors, site->fault) > mean_burst_ber(actors, lane->burst))
            lane->burst = site->fault;
    }
    lane->ber = ber >= 0 ? ber : nv_link_at(actors->topology, link).spec->ber;
    return dead;
}

static nv_lane_state locked_state(const nv_actors *actors, uint32_t link, const nv_lane_actor *lane)
{
    bool noisy = lane->burst != NV_NONE || lane->ber > nv_link_at(actors->topology, link).spec->ber;
    return noisy ? NV_LANE_NOISY : NV_LANE_LOCKED;
}

static void assess(nv_actors *actors, uint32_t link, uint32_t number, nv_lane_actor *lane)
{
    static const char *const events[] = {"repaired", "locked", "noisy", "dead"}; /* by the state entered */
    nv_lane_state state = NV_LANE_TRAINING;
    if (read_faults(actors, link, number, lane))
        state = NV_LANE_DEAD;
    else if (lane->state == NV_LANE_LOCKED || lane->state == NV_LANE_NOISY)
        state = locked_state(actors, link, lane);

    if (state != lane->state) {
        nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_PART, events[state]);
        nv_log_name_link(entry, actors->topology, link);
        NV_LOG_NAME(entry, "/lane%u", number);
    }
    lane->state = state;
    if (state == NV_LANE_DEAD)
        lane->attempt = 0; /* so that a lock that was due cannot revive it */
    if (actors->timed)
        nv_actors_post(actors, 0, NV_LINK_ASSESS, link, 0);
}

static void train(nv_actors *actors, const nv_signal *order, nv_lane_actor *lane)
{
    nv_recovery_layer layer = order->what == NV_LANE_RETRAIN ? NV_LAYER_RETRAINING : NV_LAYER_RECALIBRATION;
    lane->state = NV_LANE_TRAINING;
    lane->attempt = order->about;
    double overrun = actors->recovery.spec->lock_jitter * nv_random_uniform(&lane->random);
    int64_t lock_ps = nv_round_ps((double)nv_recovery_time_ps(&actors->recovery, layer) * (1 + overrun));
    nv_actors_post_part(actors, lock_ps, NV_LANE_LOCK, order->element, order->part, lane->attempt);
}

static void lock(nv_actors *actors, uint32_t link, uint32_t number, nv_lane_actor *lane)
{
    read_faults(actors, link, number, lane);
    lane->state = locked_state(actors, link, lane);
    if (nv_link_lanes_locked(actors, link))
        nv_actors_post(actors, 0, NV_LINK_ASSESS, link, 0);
}

bool nv_lane_handle(void *self, const nv_signal *signal)
{
    nv_actors *actors = self;
    nv_lane_actor *lane = &nv_link_parts_of(actors, signal->element)->lanes[signal->part];
    bool trains = signal->what == NV_LANE_RECALIBRATE || signal->what == NV_LANE_RETRAIN;
    if (trains && lane->state != NV_LANE_DEAD)
        train(actors, signal, lane);
    else if (signal->what == NV_LANE_LOCK && signal->about == lane->attempt)
        lock(actors, signal->element, signal->part, lane);
    else if (signal->what == NV_LANE_ASSESS)
        assess(actors, signal->element, signal->part, lane);
    return trains;
}
