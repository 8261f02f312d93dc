/* Turns the error counters of real NVLinks into bit error rates on the machine's links. */
#include "study/measured/link_errors.h"

#include "study/measured/placement.h"

#include <math.h>

#define SATURATED_COUNT 65535 /* where the counters of older GPUs stop */

/* The raw rate at which so many errors a bit get past the link's FEC. */
static double raw_ber(const nv_link_spec *spec, double errors_per_bit)
{
    if (spec->fec.n == 0 || errors_per_bit == 0)
        return fmin(errors_per_bit, 0.5);
    double low = 1e-15, high = 0.5, failure = errors_per_bit * spec->fec.n * spec->fec.symbol_bits;
    for (int i = 0; i < 40; i++) {
        double middle = sqrt(low * high);
        *(nv_fec_failure(spec->fec, middle) < failure ? &low : &high) = middle;
    }
    return high;
}

static nv_link_errors rate_link(const nv_measured *measured, uint32_t link, const nv_link_reading *reading)
{
    const nv_link_spec *spec = measured->study.topology->links[link].spec;
    const double *values = reading->values;
    nv_link_errors found = {.line = reading->line,
                            .inactive = reading->inactive,
                            .errors = fmax(values[NV_READING_DAMAGED], values[NV_READING_REPLAYS]),
                            .recoveries = values[NV_READING_RECOVERIES]};
    double bits = 8 * values[NV_READING_BYTES];
    found.is_timed = bits == 0 && found.errors > 0;
    if (bits == 0)
        bits = measured->counted_over_s * spec->lanes * nv_lane_line_gbps(spec) * 1e9;
    /* The tool prints 15e-255 for a link without errors. */
    bool has_own_rate = found.errors > 0 && values[NV_READING_BER] > 1e-100;
    found.is_timed &= !has_own_rate;
    found.ber = raw_ber(spec, has_own_rate ? values[NV_READING_BER] : found.errors / bits);
    return found;
}

/* A host that a log names is on that log's node. The others take the nodes in turn. */
static uint32_t node_of(const nv_measured *measured, const char *host, uint32_t turn)
{
    for (uint32_t i = 0; i < measured->curves.count; i++)
        if (nv_strings_find(&measured->curves.items[i].hosts, host) != NV_NONE)
            return nv_strings_find(&measured->curves.items[i].hosts, host);
    return turn;
}

static void warn_of_unread(nv_measured *measured, const char *file, const nv_link_readings *readings)
{
    if (readings->unread_lines.count > 0)
        nv_strings_format_once(&measured->warnings,
                               "%s:%u: could not read this line of counters, and %u more", file,
                               readings->unread_lines.items[0], readings->unread_lines.count - 1);
    char *unused = nv_strings_join(&readings->unused, ", ");
    if (*unused)
        nv_strings_format_once(&measured->warnings, "%s: these counters are above 0, and unused: %s", file,
                               unused);
    free(unused);
}

void nv_add_link_errors(nv_measured *measured, const char *file, const nv_link_readings *readings)
{
    const nv_topology *topology = measured->study.topology;
    const nv_link_reading *foreign = NULL;
    uint32_t foreign_count = 0;
    for (uint32_t i = 0; i < readings->links.count; i++) {
        const nv_link_reading *reading = &readings->links.items[i];
        const char *host = readings->hosts.items[reading->host];
        uint32_t gpu = nv_gpu_in_node(topology, node_of(measured, host, measured->hosts_read + reading->host),
                                      reading->gpu);
        const nv_device *device = gpu != NV_NONE ? &topology->devices[topology->gpus[gpu]] : NULL;
        if (!device || reading->link >= device->nvlink_count) {
            /* The tool also lists the ports that a card leaves unwired. */
            foreign_count += !reading->inactive;
            foreign = foreign || reading->inactive ? foreign : reading;
            continue;
        }
        measured->links_read++;
        nv_link_errors found = rate_link(measured, device->links[reading->link], reading);
        if (!found.inactive && found.errors + found.recoveries == 0)
            continue;
        if (found.errors == SATURATED_COUNT)
            nv_strings_format_once(&measured->warnings,
                                   "%s: a counter has stopped at %d, so that link's rate may be far higher",
                                   file, SATURATED_COUNT);
        found.file = file;
        found.link = nv_format("%s/link%u", device->name, reading->link);
        found.place = nv_format("%s%sGPU %u, link %u", host, *host ? ", " : "", reading->gpu, reading->link);
        NV_PUSH(measured->link_errors, found);
    }
    measured->hosts_read += readings->hosts.count;
    if (foreign)
        nv_strings_format_once(
            &measured->warnings,
            "%s:%u: %s has no such link, so these counters and those of %u more are unused", file,
            foreign->line, topology->name, foreign_count - 1);
    warn_of_unread(measured, file, readings);
}

char *nv_link_errors_fault(const nv_link_errors *link)
{
    if (link->inactive)
        return nv_format("link_down,on=%s", link->link);
    return link->ber > 0 ? nv_format("ber,on=%s,rate=%.3g", link->link, link->ber) : NULL;
}
