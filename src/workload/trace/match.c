/* Joins the ranks' operations into calls. Nothing in a trace identifies a call, so the n-th collective of a
 * group is the same on all its ranks, and the n-th send with a tag meets the n-th receive. */
#include "workload/trace/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    /* Profiling starts and stops at its own moment on each rank: by at most this many calls, it is assumed.
     */
    EDGE_CALLS = 64
};

/* Sorted, these bring together the operations of each channel, and within it those of each rank. A channel is
 * a group, or a sender, a receiver and a tag. */
typedef struct {
    uint32_t group, tag;
    uint32_t rank; /* of a send or receive: 0 or 1 */
    uint32_t operation;
} entry;

/* One rank's operations on one channel. */
typedef struct {
    const entry *entries;
    int64_t count;
    int64_t shift; /* its operation n + shift meets the first rank's n */
} sequence;

typedef NV_ARRAY(sequence) sequences;

/* ---- Groups ---- */

static bool fill_group(nv_trace_reader *reader, nv_trace_group *group, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    for (uint32_t i = 0; group->ranks.count == 0 && i < reader->listed_groups.count; i++) {
        const nv_trace_group *listed = &reader->listed_groups.items[i];
        for (uint32_t k = 0; strcmp(listed->name, group->name) == 0 && k < listed->ranks.count; k++)
            NV_PUSH(group->ranks, listed->ranks.items[k]);
    }
    bool is_world = trace->format != NV_TRACE_CHAKRA || !group->name[0] || strcmp(group->name, "0") == 0;
    if (group->ranks.count == 0 && !is_world)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: the ranks of group '%.60s' are unknown; also give the JSON file that maps each "
                       "pg_name to its ranks",
                       trace->files.items[0].path, group->name);
    for (uint32_t rank = group->ranks.count > 0 ? trace->rank_count : 0; rank < trace->rank_count; rank++)
        NV_PUSH(group->ranks, rank);

    nv_map seen = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < group->ranks.count; i++) {
        uint32_t rank = group->ranks.items[i];
        ok = (rank < trace->rank_count && nv_map_get(&seen, rank) == NV_NONE) ||
             nv_fail(error, NV_BAD_INPUT, "%s: group '%.60s' has rank %u twice, or beyond the job's %u ranks",
                     trace->files.items[0].path, group->name, rank, trace->rank_count);
        nv_map_put(&seen, rank, i);
    }
    nv_map_free(&seen);
    return ok;
}

/* An evenly spaced group is one of a set that covers the job, as tensor or data groups do. Those of the set
 * that have no file go with the group that has the lowest rank with one. */
static void find_like_groups(const nv_job_trace *trace, nv_trace_group *group)
{
    const uint32_t *ranks = group->ranks.items;
    uint32_t size = group->ranks.count;
    if (size < 2 || ranks[1] < ranks[0] || trace->files.count == trace->rank_count ||
        !nv_indices_has(&group->ranks, trace->files.items[trace->file_of_rank[0]].rank))
        return;
    uint64_t stride = ranks[1] - ranks[0], block = stride * size;
    for (uint32_t i = 0; i < size; i++)
        if (ranks[i] != ranks[0] + i * stride)
            return;
    if (trace->rank_count % block != 0 || ranks[0] % block >= stride)
        return;
    for (uint32_t first = 0; first < trace->rank_count; first++) {
        bool is_absent = first % block < stride;
        for (uint32_t i = 0; is_absent && i < size; i++)
            is_absent = !nv_trace_has_file(trace, first + i * (uint32_t)stride);
        for (uint32_t i = 0; is_absent && i < size; i++)
            NV_PUSH(group->like_ranks, first + i * (uint32_t)stride);
    }
}

/* ---- Lining up one channel's operations ---- */

static nv_trace_operation *operation_at(const nv_job_trace *trace, const sequence *of, int64_t index)
{
    return &trace->operations.items[of->entries[index].operation];
}

static bool agree(const nv_trace_operation *a, const nv_trace_operation *b)
{
    if (a->kind != NV_TRACE_COLLECTIVE)
        return a->size_bytes == b->size_bytes;
    bool sizes_may_differ = a->collective == NV_ALLTOALL || a->collective == NV_SCATTER;
    return a->collective == b->collective && (sizes_may_differ || a->size_bytes == b->size_bytes);
}

/* The first operation of `first` that disagrees with its partner in `other`, or -1. */
static int64_t find_disagreement(const nv_job_trace *trace, const sequence *first, const sequence *other)
{
    for (int64_t i = NV_MAX(0, -other->shift); i < NV_MIN(first->count, other->count - other->shift); i++)
        if (!agree(operation_at(trace, first, i), operation_at(trace, other, i + other->shift)))
            return i;
    return -1;
}

static double end_us(const nv_job_trace *trace, const nv_trace_operation *operation)
{
    return trace->files.items[operation->file].origin_us + (double)operation->recorded_end_ps / NV_US;
}

/* Of the shifts at which most of two profiles' operations agree, takes that at which they end closest
 * together. */
static void find_shift(const nv_job_trace *trace, const sequence *first, sequence *other)
{
    if (first->count == other->count && find_disagreement(trace, first, other) < 0)
        return;
    double best_us = INFINITY;
    for (sequence tried = {other->entries, other->count, -EDGE_CALLS}; tried.shift <= EDGE_CALLS;
         tried.shift++) {
        int64_t begin = NV_MAX(0, -tried.shift), end = NV_MIN(first->count, tried.count - tried.shift);
        if (2 * (end - begin) <= NV_MIN(first->count, tried.count) ||
            find_disagreement(trace, first, &tried) >= 0)
            continue;
        double apart_us = fabs(end_us(trace, operation_at(trace, first, begin)) -
                               end_us(trace, operation_at(trace, &tried, begin + tried.shift)));
        other->shift = apart_us < best_us ? tried.shift : other->shift;
        best_us = fmin(best_us, apart_us);
    }
}

static void describe(const nv_job_trace *trace, uint32_t index, nv_text *text)
{
    const nv_trace_operation *operation = &trace->operations.items[index];
    nv_trace_name_operation(trace, index, text);
    if (operation->kind == NV_TRACE_COLLECTIVE)
        nv_text_add(text, " (%s of %" PRIu64 " bytes in group '%.60s')",
                    nv_collective_names[operation->collective], operation->size_bytes,
                    trace->groups.items[operation->group].name);
    else
        nv_text_add(text, " (%" PRIu64 " bytes %s rank %u, tag %u)", operation->size_bytes,
                    operation->kind == NV_TRACE_SEND ? "to" : "from", operation->group, operation->tag);
}

/* Fails with "OPERATION CAUSE", followed by `other` unless that is NV_NONE. */
static bool fail_at(const nv_job_trace *trace, uint32_t operation, const char *cause, uint32_t other,
                    nv_error *error)
{
    nv_text text = {0};
    describe(trace, operation, &text);
    nv_text_add(&text, " %s", cause);
    if (other != NV_NONE)
        describe(trace, other, &text);
    nv_fail(error, NV_BAD_INPUT, "%s: %s", trace->files.items[trace->operations.items[operation].file].path,
            text.chars);
    nv_text_free(&text);
    return false;
}

/* `rank` is one that lacks the partner. */
static bool leave_unmatched(nv_trace_reader *reader, uint32_t operation, uint32_t rank, nv_error *error)
{
    if (reader->trace->format == NV_TRACE_PROFILE) {
        reader->trace->operations.items[operation].kind = NV_TRACE_OPAQUE;
        nv_reader_note(reader, operation,
                       "operations whose partner is in no profile keep their recorded time");
        return true;
    }
    char *cause = nv_format("has no partner on rank %u", rank);
    fail_at(reader->trace, operation, cause, NV_NONE, error);
    free(cause);
    return false;
}

/* `ranks` has a sequence for each of the group's ranks that has a file, and `owners` has those ranks. */
static bool match_channel(nv_trace_reader *reader, uint32_t group, sequences *ranks, const nv_indices *owners,
                          nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    const sequence *first = &ranks->items[0];
    int64_t begin = 0, end = first->count;
    uint32_t shortest = 0;
    for (uint32_t i = 1; i < ranks->count; i++) {
        sequence *other = &ranks->items[i];
        if (trace->format == NV_TRACE_PROFILE)
            find_shift(trace, first, other);
        int64_t odd = find_disagreement(trace, first, other);
        if (odd >= 0)
            return fail_at(trace, first->entries[odd].operation, "is not the same as its partner, ",
                           other->entries[odd + other->shift].operation, error);
        shortest = other->count < ranks->items[shortest].count ? i : shortest;
        begin = NV_MAX(begin, -other->shift);
        end = NV_MIN(end, other->count - other->shift);
    }
    for (int64_t n = begin; n < end; n++) {
        NV_PUSH(trace->calls, (nv_trace_call){group, trace->members.count, ranks->count});
        for (const sequence *of = first; of < first + ranks->count; of++) {
            operation_at(trace, of, n + of->shift)->call = trace->calls.count - 1;
            NV_PUSH(trace->members, of->entries[n + of->shift].operation);
        }
    }
    for (const sequence *of = first; of < first + ranks->count; of++)
        for (int64_t n = 0; n < of->count; n++)
            if (operation_at(trace, of, n)->call == NV_NONE &&
                !leave_unmatched(reader, of->entries[n].operation, owners->items[shortest], error))
                return false;
    return true;
}

/* ---- All channels ---- */

/* `entries` are one channel's. */
static bool match_entries(nv_trace_reader *reader, const entry *entries, uint32_t count, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    const nv_indices *members = &trace->groups.items[entries->group].ranks;
    bool is_pair = trace->operations.items[entries->operation].kind != NV_TRACE_COLLECTIVE;
    nv_map firsts = {0}; /* by rank */
    for (uint32_t i = count; i-- > 0;)
        nv_map_put(&firsts, entries[i].rank, i);
    sequences ranks = {0};
    nv_indices owners = {0};
    for (uint32_t i = 0; i < members->count; i++) {
        uint32_t rank = is_pair ? i : members->items[i], first = NV_MIN(nv_map_get(&firsts, rank), count),
                 end = first;
        while (end < count && entries[end].rank == rank)
            end++;
        if (!nv_trace_has_file(trace, members->items[i]))
            continue;
        NV_PUSH(ranks, (sequence){entries + first, end - first, 0});
        NV_PUSH(owners, members->items[i]);
    }
    bool ok = true;
    for (uint32_t i = 0; ok && !is_pair && i < count; i++)
        if (i == 0 || entries[i].rank != entries[i - 1].rank)
            ok = nv_indices_has(&owners, entries[i].rank) ||
                 fail_at(trace, entries[i].operation, "is of a group that lacks its rank", NV_NONE, error);
    ok = ok && ranks.count > 0 && match_channel(reader, entries->group, &ranks, &owners, error);
    nv_map_free(&firsts);
    free(ranks.items);
    free(owners.items);
    return ok;
}

static int compare_entries(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->group, b->group), NV_COMPARE(a->tag, b->tag),
                       NV_COMPARE(a->rank, b->rank), NV_COMPARE(a->operation, b->operation));
}

/* Leaves the entry's group NV_NONE if the operation is not to be simulated. */
static bool make_pair_entry(nv_trace_reader *reader, uint32_t index, entry *made, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    nv_trace_operation *operation = &trace->operations.items[index];
    uint32_t rank = trace->files.items[operation->file].rank, peer = operation->group;
    bool receives = operation->kind == NV_TRACE_RECEIVE;
    if (peer >= trace->rank_count || peer == rank)
        return fail_at(trace, index,
                       peer == rank
                           ? "names its own rank"
                           : "has no partner: the job has no such rank; give every rank's file, or -g N",
                       NV_NONE, error);
    /* How long it waited for its sender is known only from its own time. */
    if (receives && !nv_trace_has_file(trace, peer) && operation->duration_ps > 0) {
        operation->kind = NV_TRACE_OPAQUE;
        nv_reader_note(reader, index, "receives from ranks that have no file keep their recorded time");
        return true;
    }
    uint32_t pair[] = {receives ? peer : rank, receives ? rank : peer};
    *made = (entry){nv_reader_group(reader, NV_TRACE_PAIR_NAME, &(nv_indices){pair, 2, 2}), operation->tag,
                    receives, index};
    return true;
}

bool nv_match_calls(nv_trace_reader *reader, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    bool ok = true;
    for (uint32_t i = 0; ok && i < trace->groups.count; i++) {
        nv_trace_group *group = &trace->groups.items[i];
        uint32_t counted = group->ranks.count;
        if (!fill_group(reader, group, error))
            return false;
        find_like_groups(trace, group);
        reader->group_ranks += group->ranks.count - counted + group->like_ranks.count;
        ok = nv_reader_check_groups(reader, error) || nv_fail_in(error, "%s", trace->files.items[0].path);
    }
    NV_ARRAY(entry) entries = {0};
    for (uint32_t i = 0; ok && i < trace->operations.count; i++) {
        const nv_trace_operation *operation = &trace->operations.items[i];
        entry made = {.group = NV_NONE};
        if (operation->kind == NV_TRACE_COLLECTIVE)
            made = (entry){operation->group, NV_NONE, trace->files.items[operation->file].rank, i};
        else if (nv_trace_communicates(operation->kind))
            ok = make_pair_entry(reader, i, &made, error);
        if (made.group != NV_NONE)
            NV_PUSH(entries, made);
    }
    if (entries.count > 0)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);
    for (uint32_t first = 0, end = 0; ok && first < entries.count; first = end) {
        while (end < entries.count && entries.items[end].group == entries.items[first].group &&
               entries.items[end].tag == entries.items[first].tag)
            end++;
        ok = match_entries(reader, &entries.items[first], end - first, error);
    }
    free(entries.items);
    return ok;
}
