/* The health monitor estimates raw bit error rates from the links' counters, as a real one would, and
 * reports the links that pass its threshold. */
#include "sim/actors/error_rate.h"
#include "sim/actors/world.h"

#include <math.h>

enum {
    EVIDENCE_ERRORS = 16,       /* seen, or expected at the threshold, before a reading counts */
    READINGS_PER_DOUBLING = 32, /* it slows down while nothing is found, so long runs stay quick */
};

static nv_watch read_link(const nv_world *world, uint32_t link)
{
    nv_watch reading = {.link = link};
    nv_fec fec = world->topology->links[link].spec->fec;
    for (uint32_t direction = 0; world->network && direction < 2; direction++) {
        nv_link_counters counters = {0};
        world->network->ops->read_counters(world->network, link, direction, &counters);
        reading.bits += nv_counted_bits(&counters, fec);
        reading.errors += nv_counted_bit_errors(&counters, fec);
    }
    return reading;
}

static void raise_alarm(nv_world *world, uint32_t link, double ber)
{
    nv_log_detail(nv_world_log_link(world, link, "alarm"), "the health monitor reads a BER of %.1e", ber);
    if (world->recovery->monitor_drain)
        nv_world_post(world, 0, NV_MANAGER_WORN, 0, link);
}

/* Returns whether to go on watching. */
static bool judge(nv_world *world, nv_watch *watch)
{
    nv_watch now = read_link(world, watch->link);
    double bits = now.bits - watch->bits;
    double errors = now.errors - watch->errors;
    double limit = bits * world->recovery->monitor_ber;
    if (bits > 0 && errors >= EVIDENCE_ERRORS && errors >= limit) {
        raise_alarm(world, watch->link, errors / bits);
        return false;
    }
    /* Counters start again when a job is rebuilt. */
    if (limit >= EVIDENCE_ERRORS || bits < 0)
        *watch = now;
    return true;
}

static void read_all(nv_world *world)
{
    nv_monitor_actor *monitor = &world->monitor;
    monitor->quiet_readings++;
    monitor->reading_due = false;
    if (!world->network || world->network->events == monitor->events_read)
        return;
    monitor->events_read = world->network->events;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < monitor->watches.count; i++)
        if (judge(world, &monitor->watches.items[i]))
            monitor->watches.items[kept++] = monitor->watches.items[i];
    monitor->watches.count = kept;
}

bool nv_monitor_handle(void *self, const nv_signal *signal)
{
    nv_world *world = self;
    nv_monitor_actor *monitor = &world->monitor;
    if (signal->what == NV_MONITOR_WATCH) {
        NV_PUSH(monitor->watches, read_link(world, signal->about));
        monitor->quiet_readings = 0;
    } else if (signal->what == NV_MONITOR_READ) {
        read_all(world);
    }
    int doublings = (int)(monitor->quiet_readings / READINGS_PER_DOUBLING);
    int64_t interval_ps = nv_round_ps(ldexp((double)world->recovery->monitor_interval_ps, doublings));
    if (world->timed && monitor->watches.count > 0 && !monitor->reading_due &&
        interval_ps < NV_NEVER - nv_world_now_ps(world)) {
        monitor->reading_due = true;
        nv_world_post(world, interval_ps, NV_MONITOR_READ, 0, 0);
    }
    return true;
}
