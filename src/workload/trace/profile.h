/* The events of one PyTorch profile, between profile.c, which collects them, and profile_order.c, which turns
 * them into operations. Times are the file's own. */
#ifndef NV_WORKLOAD_TRACE_PROFILE_H
#define NV_WORKLOAD_TRACE_PROFILE_H

#include "workload/trace/reader.h"

/* What an NCCL kernel does, by its own arguments or by the annotation that it was launched in. */
typedef struct {
    nv_trace_kind kind; /* NV_TRACE_OPAQUE if that is unknown */
    nv_collective_kind collective;
    bool has_size;
    uint64_t size_bytes;
    uint32_t group_name; /* in the trace's names; NV_NONE if the profile names no groups */
    uint32_t group_size;
    uint32_t group; /* NV_NONE if only the profile's list of groups can tell */
    uint32_t peer, split;
} nv_profile_call;

/* A kernel or copy. */
typedef struct {
    double start_us, end_us, launch_us;
    uint64_t correlation; /* the same as its launch's */
    uint32_t name, stream;
    uint32_t call; /* NV_NONE if it says nothing of one */
    bool is_nccl;
    bool follows_wait; /* the host told a stream to wait just before launching it */
} nv_profile_work;

/* A call or annotation on the host. */
typedef struct {
    double start_us, end_us;
    uint64_t thread;
    uint32_t call; /* of an annotation */
} nv_profile_span;

typedef NV_ARRAY(nv_profile_span) nv_profile_spans;

typedef struct {
    nv_trace_reader *reader;
    NV_ARRAY(nv_profile_work) work;
    NV_ARRAY(nv_profile_call) calls;
    nv_profile_spans launches, annotations, stream_waits, synchronizations, steps;
    nv_map launch_of_correlation;
    nv_map groups_by_name; /* those that the profile lists */
} nv_profile;

/* Adds the operations of the reader's current file. The caller adds the place to a failure. */
bool nv_profile_add_operations(nv_profile *profile, nv_error *error);

#endif
