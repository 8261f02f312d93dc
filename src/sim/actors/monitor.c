/* The health monitor estimates raw bit error rates from the links' counters, as a real one would, and
 * reports the links that pass its threshold. */
#include "sim/actors/actors.h"
#include "sim/actors/error_rate.h"

#include <math.h>

enum {
    EVIDENCE_ERRORS = 16,       /* seen, or expected at the threshold, before a reading counts */
    READINGS_PER_DOUBLING = 32, /* it slows down while nothing is found, so long runs stay quick */
};

bool nv_monitor_watches(const nv_actors *actors, double mean_ber)
{
    return actors->recovery.spec->monitor && mean_ber >= actors->recovery.spec->monitor_ber / 2;
}

static nv_watch read_link(const nv_actors *actors, uint32_t link)
{
    nv_watch reading = {.link = link};
    nv_fec fec = nv_link_at(actors->topology, link).spec->fec;
    for (uint32_t direction = 0; actors->network && direction < 2; direction++) {
        nv_link_counters counters = {0};
        actors->network->ops->read_counters(actors->network, link, direction, &counters);
        reading.bits += nv_counted_bits(&counters, fec);
        reading.errors += nv_counted_bit_errors(&counters, fec);
    }
    return reading;
}

static void raise_alarm(nv_actors *actors, uint32_t link, double ber)
{
    NV_LOG_DETAIL(nv_actors_log_link(actors, link, "alarm"), "the health monitor reads a BER of %.1e", ber);
    if (actors->recovery.on[NV_LAYER_MONITOR])
        nv_actors_post(actors, 0, NV_MANAGER_WORN, 0, link);
}

/* Returns whether to go on watching. */
static bool judge(nv_actors *actors, nv_watch *watch)
{
    nv_watch now = read_link(actors, watch->link);
    double bits = now.bits - watch->bits;
    double errors = now.errors - watch->errors;
    double limit = bits * actors->recovery.spec->monitor_ber;
    if (bits > 0 && errors >= EVIDENCE_ERRORS && errors >= limit) {
        raise_alarm(actors, watch->link, errors / bits);
        return false;
    }
    /* Counters start again when a job is rebuilt. */
    if (limit >= EVIDENCE_ERRORS || bits < 0)
        *watch = now;
    return true;
}

static void read_all(nv_actors *actors)
{
    nv_monitor_actor *monitor = &actors->monitor;
    monitor->quiet_readings++;
    monitor->reading_due = false;
    if (!actors->network || actors->network->events == monitor->events_read)
        return;
    monitor->events_read = actors->network->events;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < monitor->watches.count; i++)
        if (judge(actors, &monitor->watches.items[i]))
            monitor->watches.items[kept++] = monitor->watches.items[i];
    monitor->watches.count = kept;
}

bool nv_monitor_handle(void *self, const nv_signal *signal)
{
    nv_actors *actors = self;
    nv_monitor_actor *monitor = &actors->monitor;
    if (signal->what == NV_MONITOR_WATCH) {
        NV_PUSH(monitor->watches, read_link(actors, signal->about));
        monitor->quiet_readings = 0;
    } else if (signal->what == NV_MONITOR_READ) {
        read_all(actors);
    }
    int doublings = (int)(monitor->quiet_readings / READINGS_PER_DOUBLING);
    int64_t interval_ps = nv_round_ps(ldexp((double)actors->recovery.spec->monitor_interval_ps, doublings));
    if (actors->timed && monitor->watches.count > 0 && !monitor->reading_due &&
        interval_ps < NV_NEVER - nv_actors_now_ps(actors)) {
        monitor->reading_due = true;
        nv_actors_post(actors, interval_ps, NV_MONITOR_READ, 0, 0);
    }
    return true;
}
