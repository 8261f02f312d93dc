/* A lane trains when its link asks, locks, and is noisy or dead while faults say so. */
#include "sim/actors/world.h"

static uint32_t lane_number(const nv_world *world, uint32_t index)
{
    return index - world->links[world->lanes[index].link].first_lane;
}

static double mean_burst_ber(const nv_world *world, uint32_t fault_index)
{
    if (fault_index == NV_NONE)
        return 0;
    const nv_fault *fault = &world->faults->items[fault_index];
    return nv_burst_mean_ber((nv_burst){fault->rate, fault->length_bits, fault->gap_bits});
}

/* Takes on the worst of the faults now on it. Returns whether one of them kills it. */
static bool read_faults(nv_world *world, uint32_t index)
{
    nv_lane_actor *lane = &world->lanes[index];
    bool dead = false;
    double ber = -1;
    lane->burst = NV_NONE;
    NV_EACH_ACTIVE_STRIKE(strike, world, lane->link)
    {
        if (strike->lane != NV_NONE && strike->lane != lane_number(world, index))
            continue;
        nv_fault_kind kind = world->faults->items[strike->fault].kind;
        dead |= kind == NV_FAULT_LANE_DOWN;
        if (kind == NV_FAULT_BER)
            ber = NV_MAX(ber, world->fault_states[strike->fault].rate);
        if (kind == NV_FAULT_BURST &&
            mean_burst_ber(world, strike->fault) > mean_burst_ber(world, lane->burst))
            lane->burst = strike->fault;
    }
    lane->ber = ber >= 0 ? ber : world->topology->links[lane->link].spec->ber;
    return dead;
}

static nv_lane_state locked_state(const nv_world *world, const nv_lane_actor *lane)
{
    bool noisy = lane->burst != NV_NONE || lane->ber > world->topology->links[lane->link].spec->ber;
    return noisy ? NV_LANE_NOISY : NV_LANE_LOCKED;
}

static void assess(nv_world *world, uint32_t index)
{
    static const char *const news[] = {"repaired", "locked", "noisy", "dead"};
    nv_lane_actor *lane = &world->lanes[index];
    nv_lane_state state = NV_LANE_TRAINING;
    if (read_faults(world, index))
        state = NV_LANE_DEAD;
    else if (lane->state == NV_LANE_LOCKED || lane->state == NV_LANE_NOISY)
        state = locked_state(world, lane);

    if (state != lane->state) {
        nv_log_entry *entry = nv_world_log(world, NV_TOPIC_PART, news[state]);
        nv_log_name_link(entry, world->topology, lane->link);
        nv_log_name(entry, "/lane%u", lane_number(world, index));
    }
    lane->state = (uint8_t)state;
    if (state == NV_LANE_DEAD)
        lane->attempt = 0; /* so that a lock that was due cannot revive it */
    if (world->timed)
        nv_world_post(world, 0, NV_LINK_ASSESS, lane->link, 0);
}

static void train(nv_world *world, uint32_t index, int64_t duration_ps, uint32_t attempt)
{
    nv_lane_actor *lane = &world->lanes[index];
    if (lane->state == NV_LANE_DEAD)
        return;
    lane->state = NV_LANE_TRAINING;
    lane->attempt = attempt;
    double overrun = world->recovery->lock_jitter * nv_random_uniform(&lane->random);
    nv_world_post(world, nv_round_ps((double)duration_ps * (1 + overrun)), NV_LANE_LOCK, index, attempt);
}

static void lock(nv_world *world, uint32_t index, uint32_t attempt)
{
    nv_lane_actor *lane = &world->lanes[index];
    if (lane->attempt != attempt)
        return;
    read_faults(world, index);
    lane->state = (uint8_t)locked_state(world, lane);
    if (nv_link_lanes_locked(world, lane->link))
        nv_world_post(world, 0, NV_LINK_ASSESS, lane->link, 0);
}

bool nv_lane_handle(void *self, const nv_signal *signal)
{
    nv_world *world = self;
    switch (signal->what) {
    case NV_LANE_RECALIBRATE:
        train(world, signal->element, world->recovery->recalibration_ps, signal->about);
        return true;
    case NV_LANE_RETRAIN:
        train(world, signal->element, world->recovery->retrain_ps, signal->about);
        return true;
    case NV_LANE_LOCK:
        lock(world, signal->element, signal->about);
        return false;
    default:
        assess(world, signal->element);
        return false;
    }
}
