/* Simulated time is a count of picoseconds in an int64_t, which lasts 106 days. */
#ifndef NV_BASE_CLOCK_H
#define NV_BASE_CLOCK_H

#include <stdint.h>

#define NV_NS INT64_C(1000)
#define NV_US (1000 * NV_NS)
#define NV_MS (1000 * NV_US)
#define NV_SECOND (1000 * NV_MS)
#define NV_DAY (86400 * NV_SECOND)

/* Later than any simulated moment (26 days), yet safe to add delays to. */
#define NV_NEVER (INT64_MAX / 4)

/* Rounds a duration, saturating at NV_NEVER. */
static inline int64_t nv_round_ps(double duration_ps)
{
    return duration_ps < (double)NV_NEVER ? (int64_t)(duration_ps + 0.5) : NV_NEVER;
}

/* The time that `size_bytes` take at `rate_gbs` (10^9 bytes a second). */
static inline int64_t nv_transfer_ps(double size_bytes, double rate_gbs)
{
    return nv_round_ps(size_bytes * 1000.0 / rate_gbs);
}

#endif
