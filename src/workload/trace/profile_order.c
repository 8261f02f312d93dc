/* Turns a profile's kernels into operations. A profile records times, not dependencies, so those are
 * inferred. A kernel follows the one before it on its stream. Of what had ended on other streams when it
 * started, it follows
 *  - the compute, if it is a collective;
 *  - everything, if the host had just told a stream to wait;
 *  - what had ended when the host last synchronized;
 *  - the last to end, if it was queued on an idle stream and started at once after that.
 * The time from the end of the last of those to its start is kept as a gap. */
#include "workload/trace/profile.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* Older profiles round to whole microseconds. */
static const double ROUNDING_US = 1;
/* Assumed: a stream that waits for another starts within this of the other's end. */
static const double WAKE_US = 20;

typedef struct {
    nv_indices work;           /* so far */
    uint32_t synchronizations; /* that came before its latest launch */
    uint32_t *waited;          /* by other stream: how much of its work this one already follows */
    uint32_t group;            /* of its collectives, where the profile names none; or NV_NONE */
} stream_state;

typedef struct {
    nv_profile *profile;
    nv_job_trace *trace;
    nv_trace_file *file;
    stream_state *streams;
    uint32_t unnamed_groups;
    double ready_us; /* the end of the last dependency of the operation being added */
} ordering;

/* ---- The host's side ---- */

static int compare_threads(const void *left, const void *right)
{
    const nv_profile_span *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->thread, b->thread), NV_COMPARE(a->start_us, b->start_us),
                       NV_COMPARE(a->call, b->call));
}

static int compare_ends(const void *left, const void *right)
{
    return NV_COMPARE(((const nv_profile_span *)left)->end_us, ((const nv_profile_span *)right)->end_us);
}

static int compare_launches(const void *left, const void *right)
{
    const nv_profile_work *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->launch_us, b->launch_us), NV_COMPARE(a->start_us, b->start_us),
                       NV_COMPARE(a->stream, b->stream));
}

static int compare_starts(const void *left, const void *right)
{
    const nv_profile_work *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->start_us, b->start_us), NV_COMPARE(a->end_us, b->end_us),
                       compare_launches(a, b), NV_COMPARE(a->name, b->name));
}

static void sort_spans(nv_profile_spans *spans, int (*compare)(const void *, const void *))
{
    if (spans->count > 0)
        qsort(spans->items, spans->count, sizeof *spans->items, compare);
}

/* The call of the NCCL annotation within which a host call was made, or NV_NONE. */
static uint32_t enclosing_call(const nv_profile *profile, const nv_profile_span *inner)
{
    nv_profile_span sought = {inner->start_us, .thread = inner->thread, .call = NV_NONE};
    uint32_t low = 0, high = profile->annotations.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (compare_threads(&profile->annotations.items[middle], &sought) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const nv_profile_span *outer = low > 0 ? &profile->annotations.items[low - 1] : NULL;
    return outer && outer->thread == inner->thread && inner->start_us <= outer->end_us ? outer->call
                                                                                       : NV_NONE;
}

/* A kernel that was launched before profiling began counts as launched when it started. */
static void find_launches(nv_profile *profile)
{
    sort_spans(&profile->annotations, compare_threads);
    for (uint32_t i = 0; i < profile->work.count; i++) {
        nv_profile_work *work = &profile->work.items[i];
        uint32_t launch = nv_map_get(&profile->launch_of_correlation, work->correlation);
        work->launch_us = launch == NV_NONE ? work->start_us : profile->launches.items[launch].start_us;
        if (work->is_nccl && work->call == NV_NONE && launch != NV_NONE)
            work->call = enclosing_call(profile, &profile->launches.items[launch]);
    }
}

/* A wait names no stream, so it is taken to hold up the next launch. Those inside a collective are NCCL's
 * own.
 */
static void find_waits(nv_profile *profile)
{
    sort_spans(&profile->stream_waits, compare_ends);
    qsort(profile->work.items, profile->work.count, sizeof *profile->work.items, compare_launches);
    for (uint32_t i = 0, next = 0; i < profile->stream_waits.count; i++) {
        const nv_profile_span *wait = &profile->stream_waits.items[i];
        while (next < profile->work.count && profile->work.items[next].launch_us < wait->end_us)
            next++;
        if (next < profile->work.count && enclosing_call(profile, wait) == NV_NONE)
            profile->work.items[next].follows_wait = true;
    }
}

/* ---- Dependencies ---- */

/* How much of a stream's work had ended by `end_us`, having been launched by `launch_us`. */
static uint32_t count_ended(const ordering *order, uint32_t stream, double end_us, double launch_us)
{
    const nv_indices *of_stream = &order->streams[stream].work;
    uint32_t low = 0, high = of_stream->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        const nv_profile_work *work = &order->profile->work.items[of_stream->items[middle]];
        if (work->end_us <= end_us + ROUNDING_US && work->launch_us <= launch_us)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const nv_profile_work *last_of(const ordering *order, uint32_t stream, uint32_t count)
{
    return &order->profile->work.items[order->streams[stream].work.items[count - 1]];
}

/* Makes the next operation of `waiter` follow the first `count` of `stream`. */
static void follow(ordering *order, uint32_t waiter, uint32_t stream, uint32_t count)
{
    uint32_t *waited = &order->streams[waiter].waited[stream];
    if (count <= *waited)
        return;
    *waited = count;
    NV_PUSH(order->trace->dependencies,
            order->file->first_operation + order->streams[stream].work.items[count - 1]);
    order->ready_us = fmax(order->ready_us, last_of(order, stream, count)->end_us);
}

static void add_dependencies(ordering *order, const nv_profile_work *work)
{
    const nv_profile_spans *synchronizations = &order->profile->synchronizations;
    stream_state *own = &order->streams[work->stream];
    assert(own->waited);
    order->ready_us = order->file->origin_us;
    follow(order, work->stream, work->stream, own->work.count);
    double synchronized_us = NAN;
    while (own->synchronizations < synchronizations->count &&
           synchronizations->items[own->synchronizations].end_us <= work->launch_us)
        synchronized_us = synchronizations->items[own->synchronizations++].end_us;

    uint32_t latest = NV_NONE, latest_count = 0;
    double latest_us = fmax(fmax(order->ready_us, work->launch_us), work->start_us - WAKE_US);
    for (uint32_t stream = 0; stream < order->file->streams.count; stream++) {
        if (own->waited[stream] == order->streams[stream].work.count)
            continue;
        uint32_t count = count_ended(order, stream, work->start_us, work->launch_us);
        if (count == 0)
            continue;
        const nv_profile_work *last = last_of(order, stream, count);
        if (work->is_nccl ? !last->is_nccl : work->follows_wait)
            follow(order, work->stream, stream, count);
        else if (!isnan(synchronized_us))
            follow(order, work->stream, stream,
                   NV_MIN(count, count_ended(order, stream, synchronized_us, synchronized_us)));
        if (last->end_us > latest_us) {
            latest = stream;
            latest_count = count;
            latest_us = last->end_us;
        }
    }
    if (latest != NV_NONE)
        follow(order, work->stream, latest, latest_count);
}

/* ---- Operations ---- */

/* Where a profile names no groups, each stream of collectives is one, and is taken to have every rank. */
static uint32_t find_group(ordering *order, const nv_profile_work *work, const nv_profile_call *call)
{
    nv_trace_reader *reader = order->profile->reader;
    if (call->group_name != NV_NONE) {
        uint32_t group = call->group != NV_NONE
                             ? call->group
                             : nv_map_get(&order->profile->groups_by_name, call->group_name);
        bool has_all = call->group_size == NV_MAX(order->trace->rank_count, reader->options.rank_count);
        return group == NV_NONE && has_all
                   ? nv_reader_group(reader, order->trace->names.items[call->group_name], &(nv_indices){0})
                   : group;
    }
    uint32_t *group = &order->streams[work->stream].group;
    if (*group != NV_NONE)
        return *group;
    char *name = nv_format("unnamed %u", ++order->unnamed_groups);
    *group = nv_reader_group(reader, name, &(nv_indices){0});
    free(name);
    if (order->unnamed_groups > 1)
        nv_strings_add_once(&order->trace->warnings,
                            "the profile has collectives on several streams but names no groups, so each is "
                            "taken to span every rank; a newer PyTorch records them");
    return *group;
}

/* Returns why the kernel cannot be simulated, or NULL. */
static const char *describe_call(ordering *order, const nv_profile_work *work, nv_trace_operation *operation)
{
    if (work->call == NV_NONE)
        return "NCCL kernels whose launch was not recorded keep their recorded time";
    const nv_profile_call *call = &order->profile->calls.items[work->call];
    if (call->kind == NV_TRACE_OPAQUE)
        return "NCCL kernels of an unknown kind keep their recorded time";
    if (!call->has_size)
        return "collectives of an unknown size or type keep their recorded time; profile with "
               "record_shapes=True";
    bool is_collective = call->kind == NV_TRACE_COLLECTIVE;
    operation->group = is_collective ? find_group(order, work, call) : call->peer;
    if (operation->group == NV_NONE)
        return "NCCL kernels whose group or peer was not recorded keep their recorded time";
    operation->kind = call->kind;
    operation->collective = call->collective;
    operation->size_bytes = call->size_bytes;
    operation->tag = is_collective ? call->split : 0;
    return NULL;
}

static bool add_work(ordering *order, uint32_t index, nv_error *error)
{
    const nv_profile_work *work = &order->profile->work.items[index];
    add_dependencies(order, work);
    NV_PUSH(order->streams[work->stream].work, index);
    nv_trace_operation operation = {.kind = work->is_nccl ? NV_TRACE_OPAQUE : NV_TRACE_COMPUTE,
                                    .name = work->name,
                                    .stream = work->stream};
    const char *oddity = work->is_nccl ? describe_call(order, work, &operation) : NULL;
    if (strstr(order->trace->names.items[work->name], "deep_ep")) {
        operation.kind = NV_TRACE_OPAQUE;
        oddity = "DeepEP's kernels record no sizes, and keep their recorded time";
    }
    /* A kernel that overlaps the one before it on its stream is counted from the end of that. */
    double start_us = fmax(work->start_us, order->ready_us);
    if (!nv_reader_time(start_us - order->ready_us, &operation.gap_ps, error) ||
        !nv_reader_time(fmax(work->end_us - start_us, 0), &operation.duration_ps, error) ||
        !nv_reader_time(work->end_us - order->file->origin_us, &operation.recorded_end_ps, error) ||
        !nv_reader_add(order->profile->reader, operation, error))
        return false;
    if (oddity)
        nv_reader_note(order->profile->reader, order->trace->operations.count - 1, oddity);
    return true;
}

/* What is left of the last step once the GPU has finished. */
static bool add_tail(ordering *order, double end_us, nv_error *error)
{
    double idle_us = -INFINITY;
    for (uint32_t stream = 0; stream < order->file->streams.count; stream++) {
        const nv_indices *work = &order->streams[stream].work;
        NV_PUSH(order->trace->dependencies, order->file->first_operation + work->items[work->count - 1]);
        idle_us = fmax(idle_us, last_of(order, stream, work->count)->end_us);
    }
    nv_trace_operation tail = {
        .kind = NV_TRACE_HOST,
        .stream = NV_NONE,
        .name = nv_reader_name(order->profile->reader, "end of the step", strlen("end of the step"))};
    return nv_reader_time(fmax(end_us - idle_us, 0), &tail.gap_ps, error) &&
           nv_reader_time(fmax(end_us, idle_us) - order->file->origin_us, &order->file->recorded_ps, error) &&
           nv_reader_add(order->profile->reader, tail, error);
}

bool nv_profile_add_operations(nv_profile *profile, nv_error *error)
{
    if (profile->work.count == 0)
        return nv_fail(error, NV_BAD_INPUT, "it has no GPU kernels; profile with ProfilerActivity.CUDA");
    find_launches(profile);
    find_waits(profile);
    sort_spans(&profile->synchronizations, compare_ends);
    qsort(profile->work.items, profile->work.count, sizeof *profile->work.items, compare_starts);

    ordering order = {profile, profile->reader->trace, nv_reader_file(profile->reader), .ready_us = 0};
    order.file->step_count = profile->steps.count;
    order.file->origin_us = profile->work.items[0].start_us;
    double end_us = -INFINITY;
    for (uint32_t i = 0; i < profile->steps.count; i++) {
        order.file->origin_us = fmin(order.file->origin_us, profile->steps.items[i].start_us);
        end_us = fmax(end_us, profile->steps.items[i].end_us);
    }
    uint32_t stream_count = order.file->streams.count;
    order.streams = NV_NEW(stream_state, stream_count);
    for (uint32_t i = 0; i < stream_count; i++)
        order.streams[i] = (stream_state){.waited = NV_NEW(uint32_t, stream_count), .group = NV_NONE};
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->work.count; i++)
        ok = add_work(&order, i, error);
    ok = ok && add_tail(&order, end_us, error);
    for (uint32_t i = 0; i < stream_count; i++) {
        free(order.streams[i].work.items);
        free(order.streams[i].waited);
    }
    free(order.streams);
    return ok;
}
