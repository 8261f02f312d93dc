/* Adds and divides link counters, as plain arrays. */
#include "network/counters.h"

#include <string.h>

enum {
    FIELDS = sizeof(nv_link_counters) / sizeof(uint64_t)
};

void nv_link_counters_add_copies(nv_link_counters *sum, const nv_link_counters *more, uint64_t copies)
{
    uint64_t sums[FIELDS];
    uint64_t additions[FIELDS];
    memcpy(sums, sum, sizeof sums);
    memcpy(additions, more, sizeof additions);
    for (size_t i = 0; i < FIELDS; i++)
        sums[i] += copies * additions[i];
    memcpy(sum, sums, sizeof sums);
}

nv_link_counters nv_link_counters_scale(const nv_link_counters *counters, double factor)
{
    uint64_t fields[FIELDS];
    memcpy(fields, counters, sizeof fields);
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = (uint64_t)((double)fields[i] * factor + 0.5);

    nv_link_counters scaled;
    memcpy(&scaled, fields, sizeof scaled);
    return scaled;
}

nv_link_counters nv_link_counters_share(const nv_link_counters *bundle, uint32_t member, uint32_t width)
{
    uint64_t fields[FIELDS];
    memcpy(fields, bundle, sizeof fields);
    for (size_t i = 0; i < FIELDS; i++)
        if (fields[i] > 0)
            fields[i] = fields[i] / width + (member < fields[i] % width);

    nv_link_counters share;
    memcpy(&share, fields, sizeof share);
    return share;
}
