/* Turns the error counters of real NVLinks and their speeds into faults of the machine's links. */
#include "study/measured/link_errors.h"

#include "study/measured/placement.h"

#include <math.h>

#define SATURATED_COUNT 65535 /* where the counters of older GPUs stop */
#define SLOW_SHARE 0.9        /* the tool's speeds include some of the line's coding, which is up to 6% */
#define LEAST_SHARE 0.001     /* that link_slow takes */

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

static nv_link_errors rate_link(const nv_measured *measured, uint32_t link, const nv_link_reading *reading,
                                double fastest_gbs)
{
    const nv_link_spec *spec = nv_link_at(measured->study.topology, link).spec;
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
    /* Where every link is slow, only the model says what they should be. */
    double model_gbs = nv_link_gbs(spec, spec->lanes);
    double share = reading->gbs / (fastest_gbs < SLOW_SHARE * model_gbs ? model_gbs : fastest_gbs);
    if (share > 0 && share < SLOW_SHARE)
        found.slow_share = fmax(share, LEAST_SHARE);
    return found;
}

/* A host that a log names is on that log's node, and `named` is then the log's copy of its name. The others
 * take the nodes in turn. */
static uint32_t node_of(const nv_measured *measured, const char *host, uint32_t turn, const char **named)
{
    for (uint32_t i = 0; i < measured->curves.count; i++) {
        const nv_strings *hosts = &measured->curves.items[i].hosts;
        uint32_t node = nv_strings_find(hosts, host);
        if (node != NV_NONE) {
            *named = hosts->items[node];
            return node;
        }
    }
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

/* What one file says of one GPU. */
typedef struct {
    const char *file, *host;
    nv_stated_gpu id;
    double fastest_gbs;
    const nv_link_reading **ports; /* NULL where it says nothing */
} gpu_readings;

static void add_gpu(nv_measured *measured, const gpu_readings *gpu)
{
    const nv_topology *topology = measured->study.topology;
    nv_device device = nv_device_at(topology, topology->gpus[gpu->id.gpu]);
    uint32_t stated = 0, inactive = 0;
    for (uint32_t port = 0; port < device.nvlink_count; port++) {
        inactive += gpu->ports[port] && gpu->ports[port]->inactive;
        stated += gpu->ports[port] && (gpu->ports[port]->inactive || gpu->ports[port]->gbs > 0);
    }
    if (stated == device.nvlink_count)
        NV_PUSH(measured->stated_gpus, gpu->id);
    for (uint32_t port = 0; port < device.nvlink_count; port++) {
        const nv_link_reading *reading = gpu->ports[port];
        if (!reading)
            continue;
        measured->links_read++;
        nv_link_errors found = rate_link(measured, nv_device_link(device, port), reading, gpu->fastest_gbs);
        if (!found.inactive && found.errors + found.recoveries + found.slow_share == 0)
            continue;
        if (found.errors == SATURATED_COUNT)
            nv_strings_format_once(&measured->warnings,
                                   "%s: a counter has stopped at %d, so that link's rate may be far higher",
                                   gpu->file, SATURATED_COUNT);
        found.file = gpu->file;
        found.gpu = gpu->id.gpu;
        found.is_gpu_off = inactive == device.nvlink_count;
        found.link = nv_format("%s/link%u", nv_device_name(topology, device.index).text, port);
        found.gpu_place = nv_format("%s%sGPU %u", gpu->host, *gpu->host ? ", " : "", reading->gpu);
        found.place = nv_format("%s, link %u", found.gpu_place, port);
        NV_PUSH(measured->link_errors, found);
    }
}

void nv_add_link_errors(nv_measured *measured, const char *file, const nv_link_readings *readings,
                        double fastest_gbs)
{
    const nv_topology *topology = measured->study.topology;
    const nv_link_reading *foreign = NULL;
    uint32_t foreign_count = 0;
    gpu_readings *gpus = NV_NEW(gpu_readings, readings->uuids.count);
    for (uint32_t i = 0; i < readings->links.count; i++) {
        const nv_link_reading *reading = &readings->links.items[i];
        gpu_readings *gpu = &gpus[reading->gpu_index];
        if (!gpu->file) {
            *gpu = (gpu_readings){file, readings->hosts.items[reading->host], .fastest_gbs = fastest_gbs};
            uint32_t node = node_of(measured, gpu->host, measured->hosts_read + reading->host, &gpu->id.host);
            gpu->id.gpu = nv_gpu_in_node(topology, node, reading->gpu);
        }
        uint32_t ports =
            gpu->id.gpu != NV_NONE ? nv_device_at(topology, topology->gpus[gpu->id.gpu]).nvlink_count : 0;
        if (ports == 0 || (reading->link >= ports && reading->link != NV_NONE)) {
            /* The tool also lists the ports that a card leaves unwired. */
            foreign_count += !reading->inactive;
            foreign = foreign || reading->inactive ? foreign : reading;
            continue;
        }
        if (!gpu->ports)
            gpu->ports = NV_NEW(const nv_link_reading *, ports);
        for (uint32_t port = 0; port < ports; port++)
            if (reading->link == NV_NONE || (reading->link == port && !gpu->ports[port]))
                gpu->ports[port] = reading;
    }
    for (uint32_t i = 0; i < readings->uuids.count; i++) {
        if (gpus[i].ports)
            add_gpu(measured, &gpus[i]);
        free((void *)gpus[i].ports);
    }
    free(gpus);
    measured->hosts_read += readings->hosts.count;
    if (foreign)
        nv_strings_format_once(
            &measured->warnings,
            "%s:%u: %s has no such link, so these counters and those of %u more are unused", file,
            foreign->line, topology->name, foreign_count - 1);
    warn_of_unread(measured, file, readings);
}

char *nv_link_errors_fault(const nv_link_errors *link, nv_link_trouble trouble)
{
    if (link->inactive)
        return trouble == NV_TROUBLE_DOWN ? nv_format("link_down,on=%s", link->link) : NULL;
    if (trouble == NV_TROUBLE_SLOW && link->slow_share > 0)
        return nv_format("link_slow,on=%s,rate=%.3g", link->link, link->slow_share);
    if (trouble == NV_TROUBLE_ERRORS && link->ber > 0)
        return nv_format("ber,on=%s,rate=%.3g", link->link, link->ber);
    return NULL;
}
