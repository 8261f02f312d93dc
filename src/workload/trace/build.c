/* Walks a trace in order of estimated time, and adds each operation to the graph once all that it waits for
 * is there. The estimates choose only an order; no simulated time comes from them. */
#include "workload/trace/build.h"

#include "base/heap.h"
#include "base/limits.h"

#include <assert.h>
#include <string.h>

/* For the estimates. */
static const double GUESSED_GBS = 100;
static const int64_t GUESSED_LATENCY_PS = 10 * NV_US;

enum {
    CYCLE_NAMES_SHOWN = 6,
    PART_UNIT_BYTES = 16,
    EXACT_SIZES = 512, /* each size is a simulation of its own, so more than this many are rounded */
};

/* The end of an operation of the graph. */
typedef struct {
    uint32_t operation; /* NV_NONE for the start of the job */
    int64_t estimate_ps;
} moment;

typedef struct {
    const nv_job_trace *trace;
    const nv_indices *gpus;
    double tflops;
    nv_trace_graph *built;

    uint32_t *waiting;          /* by operation: for this many dependencies */
    int64_t *ready_ps;          /* by operation */
    uint32_t *first_dependents; /* by operation, and one more: where its own begin in `dependents` */
    uint32_t *dependents;
    NV_HEAP(uint32_t) ready;
    uint32_t *arrived;    /* by call: its members so far */
    int64_t *sent_ps;     /* by call */
    moment **stream_ends; /* by file and stream */
    moment *group_ends;
    nv_interner wave_keys; /* a group, a kind and a size */
    nv_indices waves;      /* by key */

    /* What the next operation of the graph follows. */
    nv_indices after;
    int64_t after_ps;
} builder;

static void follow(builder *self, moment end)
{
    if (self->after.count == 0 || self->after.items[0] != end.operation)
        NV_PUSH(self->after, end.operation);
    self->after_ps = NV_MAX(self->after_ps, end.estimate_ps);
}

static moment add(builder *self, nv_operation operation, int64_t estimate_ps)
{
    moment end = {
        nv_job_graph_add_operation(&self->built->graph, operation, self->after.items, self->after.count),
        NV_MIN(self->after_ps + estimate_ps, NV_NEVER)};
    self->after.count = 0;
    self->after_ps = 0;
    return end;
}

/* Time that neither the fabric nor a slow GPU changes. */
static moment add_idle(builder *self, int64_t duration_ps)
{
    return add(self, (nv_operation){.wave = NV_NONE, .duration_ps = duration_ps, .stage = NV_NONE},
               duration_ps);
}

static moment *stream_end(const builder *self, uint32_t index)
{
    const nv_trace_operation *operation = &self->trace->operations.items[index];
    return operation->stream == NV_NONE ? NULL : &self->stream_ends[operation->file][operation->stream];
}

static void finish(builder *self, uint32_t index, moment end)
{
    self->built->ends[index] = end.operation;
    if (stream_end(self, index))
        *stream_end(self, index) = end;
    for (uint32_t i = self->first_dependents[index]; i < self->first_dependents[index + 1]; i++) {
        uint32_t dependent = self->dependents[i];
        self->ready_ps[dependent] = NV_MAX(self->ready_ps[dependent], end.estimate_ps);
        if (--self->waiting[dependent] == 0)
            NV_HEAP_PUSH(self->ready, self->ready_ps[dependent], dependent);
    }
}

/* ---- Calls ---- */

uint64_t nv_trace_call_bytes(const nv_job_trace *trace, const nv_trace_call *call)
{
    const nv_trace_operation *first = nv_trace_member(trace, call, 0);
    uint64_t sum_bytes = 0, most_bytes = 0;
    for (uint32_t i = 0; i < call->member_count; i++) {
        sum_bytes += nv_trace_member(trace, call, i)->size_bytes;
        most_bytes = NV_MAX(most_bytes, nv_trace_member(trace, call, i)->size_bytes);
    }
    if (first->kind != NV_TRACE_COLLECTIVE || trace->format == NV_TRACE_AICB)
        return most_bytes;
    if (first->collective == NV_ALL_GATHER || first->collective == NV_GATHER)
        return most_bytes * trace->groups.items[call->group].ranks.count;
    return first->collective == NV_ALLTOALL ? sum_bytes / NV_MAX(call->member_count, 1) : most_bytes;
}

/* The bytes between each pair of an All-to-All, or NULL if all are the same. A rank that has no file, or no
 * splits, sends equal parts. */
static double *uneven_shares(const nv_job_trace *trace, const nv_trace_call *call, double mean_bytes)
{
    const nv_indices *ranks = &trace->groups.items[call->group].ranks;
    size_t count = ranks->count;
    bool may_differ = false;
    for (uint32_t i = 0; i < call->member_count; i++)
        may_differ |= nv_trace_member(trace, call, i)->tag != NV_NONE ||
                      (double)nv_trace_member(trace, call, i)->size_bytes != mean_bytes;
    if (!may_differ || count > NV_MAX_ALL_PAIRS_RANKS)
        return NULL;
    double *shares = NV_NEW(double, count *count);
    bool differs = false;
    for (uint32_t from = 0, member = 0; from < count; from++) {
        const nv_trace_operation *own =
            nv_trace_has_file(trace, ranks->items[from]) ? nv_trace_member(trace, call, member++) : NULL;
        const nv_trace_split *split = own && own->tag != NV_NONE ? &trace->splits.items[own->tag] : NULL;
        double weight = 0, size_bytes = own ? (double)own->size_bytes : mean_bytes;
        for (uint32_t to = 0; split && split->count == count && to < count; to++)
            weight += split->items[to];
        for (uint32_t to = 0; to < count; to++) {
            shares[from * count + to] =
                split && weight > 0 ? size_bytes * split->items[to] / weight : size_bytes / (double)count;
            differs |= shares[from * count + to] != shares[0];
        }
    }
    if (!differs)
        free(shares);
    return differs ? shares : NULL;
}

/* To the nearest size with five significant bits. */
static uint64_t round_size(uint64_t size_bytes)
{
    uint64_t unit_bytes = 1;
    while (size_bytes / unit_bytes >= 32)
        unit_bytes *= 2;
    return (size_bytes + unit_bytes / 2) / unit_bytes * unit_bytes;
}

static bool has_many_sizes(const nv_job_trace *trace)
{
    nv_map sizes = {0};
    for (uint32_t i = 0; i < trace->calls.count; i++)
        nv_map_put(&sizes, nv_trace_call_bytes(trace, &trace->calls.items[i]), 0);
    bool many = sizes.count > EXACT_SIZES;
    nv_map_free(&sizes);
    return many;
}

static uint32_t add_wave(builder *self, const nv_trace_group *group, nv_collective collective)
{
    uint32_t count = group->ranks.count, device_count = count + group->like_ranks.count;
    assert(count > 1);
    uint32_t *devices = NV_NEW(uint32_t, device_count);
    for (uint32_t i = 0; i < device_count; i++)
        devices[i] =
            self->gpus->items[i < count ? group->ranks.items[i] : group->like_ranks.items[i - count]];
    collective.devices = devices;
    collective.rank_count = count;
    /* Each rank's part is rounded down to whole units, which must not leave a small one with nothing to send.
     */
    collective.size_bytes = NV_MAX(
        collective.size_bytes, nv_collectives[collective.kind].split ? (uint64_t)PART_UNIT_BYTES * count : 1);
    uint32_t wave = nv_job_graph_add_wave(&self->built->graph, &(nv_wave){collective, device_count / count});
    free(devices);
    return wave;
}

/* A wave may have thousands of GPUs, so they are listed only the first time that a call is seen. */
static uint32_t find_wave(builder *self, const nv_trace_call *call, uint64_t size_bytes)
{
    /* NCCL's send is an All-to-All of two ranks in which only one part is not empty. */
    static const double one_way[] = {0, 1, 0, 0};
    const nv_trace_group *group = &self->trace->groups.items[call->group];
    const nv_trace_operation *first = nv_trace_member(self->trace, call, 0);
    nv_collective collective = {
        first->collective, .size_bytes = self->built->rounds_sizes ? round_size(size_bytes) : size_bytes};
    if (first->kind != NV_TRACE_COLLECTIVE) {
        collective = (nv_collective){NV_ALLTOALL, .size_bytes = collective.size_bytes / 2, .shares = one_way};
    } else if (first->collective == NV_ALLTOALL &&
               (collective.shares = uneven_shares(self->trace, call, (double)size_bytes))) {
        uint32_t wave = add_wave(self, group, collective);
        free((void *)collective.shares);
        return wave;
    }
    uint64_t key[] = {call->group, collective.kind, collective.size_bytes};
    uint32_t number = nv_intern(&self->wave_keys, key, sizeof key);
    if (number == self->waves.count)
        NV_PUSH(self->waves, add_wave(self, group, collective));
    return self->waves.items[number];
}

static moment add_transfer(builder *self, uint32_t index)
{
    const nv_trace_call *call = &self->trace->calls.items[index];
    uint64_t size_bytes = nv_trace_call_bytes(self->trace, call);
    moment *end = &self->group_ends[call->group];
    follow(self, *end);
    if (size_bytes == 0 || self->trace->groups.items[call->group].ranks.count == 1)
        *end = add_idle(self, 0);
    else
        *end = add(self,
                   (nv_operation){
                       .wave = find_wave(self, call, size_bytes), .work = NV_WORK_OTHER, .stage = NV_NONE},
                   GUESSED_LATENCY_PS + nv_transfer_ps((double)size_bytes, GUESSED_GBS));
    self->built->transfers[index] = end->operation;
    return *end;
}

/* A call takes a rank's stream only once it can start, or ranks that queue their calls in different orders
 * would wait for each other. */
static void follow_arrival(builder *self, uint32_t index)
{
    follow(self, (moment){self->built->arrivals[index], self->ready_ps[index]});
    if (stream_end(self, index) && self->trace->format == NV_TRACE_CHAKRA)
        follow(self, *stream_end(self, index));
}

static void arrive(builder *self, uint32_t index)
{
    const nv_trace_operation *operation = &self->trace->operations.items[index];
    const nv_trace_call *call = &self->trace->calls.items[operation->call];
    const uint32_t *members = &self->trace->members.items[call->first_member];
    moment arrival = add_idle(self, operation->gap_ps);
    self->built->arrivals[index] = arrival.operation;
    self->ready_ps[index] = arrival.estimate_ps;
    bool is_complete = ++self->arrived[operation->call] == call->member_count;

    uint32_t senders = operation->kind == NV_TRACE_COLLECTIVE ? call->member_count : 1;
    if (operation->kind == NV_TRACE_COLLECTIVE ? is_complete : index == members[0]) {
        for (uint32_t i = 0; i < senders; i++)
            follow_arrival(self, members[i]);
        moment end = add_transfer(self, operation->call);
        self->sent_ps[operation->call] = end.estimate_ps;
        for (uint32_t i = 0; i < senders; i++)
            finish(self, members[i], end);
    }
    if (is_complete && senders < call->member_count) {
        follow_arrival(self, members[1]);
        follow(self, (moment){self->built->ends[members[0]], self->sent_ps[operation->call]});
        finish(self, members[1], add_idle(self, 0));
    }
}

/* ---- The walk ---- */

static void start(builder *self, uint32_t index)
{
    const nv_trace_operation *operation = &self->trace->operations.items[index];
    for (uint32_t i = 0; i < operation->dependency_count; i++) {
        uint32_t dependency = self->trace->dependencies.items[operation->first_dependency + i];
        if (dependency != NV_NONE)
            follow(self, (moment){self->built->ends[dependency], self->ready_ps[index]});
    }
    if (nv_trace_communicates(operation->kind)) {
        arrive(self, index);
        return;
    }
    if (stream_end(self, index))
        follow(self, *stream_end(self, index));
    if (operation->gap_ps > 0)
        follow(self, add_idle(self, operation->gap_ps));
    nv_operation delay = {.wave = NV_NONE, .duration_ps = operation->duration_ps, .stage = NV_NONE};
    if (operation->kind == NV_TRACE_OPAQUE)
        delay.work = NV_WORK_OTHER;
    if (operation->kind == NV_TRACE_COMPUTE) {
        delay.stage = operation->file;
        delay.duration_ps += operation->flops > 0 ? nv_round_ps(operation->flops / self->tflops) : 0;
    }
    finish(self, index, add(self, delay, delay.duration_ps));
}

static void list_dependents(builder *self)
{
    const nv_job_trace *trace = self->trace;
    for (uint32_t i = 0; i < trace->dependencies.count; i++)
        if (trace->dependencies.items[i] != NV_NONE)
            self->first_dependents[trace->dependencies.items[i]]++;
    for (uint32_t i = 1; i <= trace->operations.count; i++)
        self->first_dependents[i] += self->first_dependents[i - 1];
    for (uint32_t i = trace->operations.count; i-- > 0;) {
        const nv_trace_operation *operation = &trace->operations.items[i];
        for (uint32_t k = 0; k < operation->dependency_count; k++) {
            uint32_t dependency = trace->dependencies.items[operation->first_dependency + k];
            if (dependency == NV_NONE)
                continue;
            self->dependents[--self->first_dependents[dependency]] = i;
            self->waiting[i]++;
        }
    }
}

/* What an operation that never ended waits for: a dependency, or a partner that never arrived. */
static uint32_t awaited_by(const builder *self, uint32_t index)
{
    const nv_job_trace *trace = self->trace;
    const nv_trace_operation *operation = &trace->operations.items[index];
    const uint32_t *awaited = NULL;
    if (self->waiting[index] > 0) {
        awaited = &trace->dependencies.items[operation->first_dependency];
        while (*awaited == NV_NONE || self->built->ends[*awaited] != NV_NONE)
            awaited++;
    } else {
        awaited = &trace->members.items[trace->calls.items[operation->call].first_member];
        while (self->waiting[*awaited] == 0)
            awaited++;
    }
    return *awaited;
}

static bool fail_with_cycle(const builder *self, uint32_t stuck, nv_error *error)
{
    bool *seen = NV_NEW(bool, self->trace->operations.count);
    for (; !seen[stuck]; stuck = awaited_by(self, stuck))
        seen[stuck] = true;
    free(seen);
    nv_text text = {0};
    uint32_t length = 0, next = stuck;
    do {
        if (length++ < CYCLE_NAMES_SHOWN) {
            nv_trace_name_operation(self->trace, next, &text);
            nv_text_add(&text, length == 1 ? " waits for " : ", which waits for ");
        }
        next = awaited_by(self, next);
    } while (next != stuck);
    if (length > CYCLE_NAMES_SHOWN)
        nv_text_add(&text, "%u more, and they for ", length - CYCLE_NAMES_SHOWN);
    nv_trace_name_operation(self->trace, stuck, &text);
    nv_fail(error, NV_BAD_INPUT, "%s: the trace has a cycle, and can never finish: %s",
            self->trace->files.items[self->trace->operations.items[stuck].file].path, text.chars);
    nv_text_free(&text);
    return false;
}

static moment *new_moments(uint32_t count)
{
    moment *moments = NV_NEW(moment, count);
    for (uint32_t i = 0; i < count; i++)
        moments[i].operation = NV_NONE;
    return moments;
}

static void free_builder(builder *self)
{
    for (uint32_t i = 0; i < self->trace->files.count; i++)
        free(self->stream_ends[i]);
    free((void *)self->stream_ends);
    free(self->waiting);
    free(self->ready_ps);
    free(self->first_dependents);
    free(self->dependents);
    free(self->ready.items);
    free(self->arrived);
    free(self->sent_ps);
    free(self->group_ends);
    free(self->waves.items);
    free(self->after.items);
    nv_interner_free(&self->wave_keys);
}

bool nv_trace_build(const nv_job_trace *trace, const nv_indices *gpus, double tflops, nv_trace_graph *built,
                    nv_error *error)
{
    uint32_t count = trace->operations.count;
    *built = (nv_trace_graph){.ends = NV_NEW(uint32_t, count),
                              .arrivals = NV_NEW(uint32_t, count),
                              .transfers = NV_NEW(uint32_t, trace->calls.count)};
    built->rounds_sizes = has_many_sizes(trace);
    memset(built->ends, 0xff, count * sizeof *built->ends);
    builder self = {trace,
                    gpus,
                    tflops,
                    built,
                    .waiting = NV_NEW(uint32_t, count),
                    .ready_ps = NV_NEW(int64_t, count),
                    .first_dependents = NV_NEW(uint32_t, count + 1),
                    .dependents = NV_NEW(uint32_t, trace->dependencies.count),
                    .arrived = NV_NEW(uint32_t, trace->calls.count),
                    .sent_ps = NV_NEW(int64_t, trace->calls.count),
                    .stream_ends = NV_NEW(moment *, trace->files.count),
                    .group_ends = new_moments(trace->groups.count)};
    for (uint32_t i = 0; i < trace->files.count; i++) {
        self.stream_ends[i] = new_moments(trace->files.items[i].streams.count);
        NV_PUSH(built->graph.stage_gpus, (nv_indices){0});
    }
    for (uint32_t rank = 0; rank < trace->rank_count; rank++)
        NV_PUSH(built->graph.stage_gpus.items[trace->file_of_rank[rank]], gpus->items[rank]);

    list_dependents(&self);
    for (uint32_t i = 0; i < count; i++)
        if (self.waiting[i] == 0)
            NV_HEAP_PUSH(self.ready, 0, i);
    while (self.ready.count > 0)
        start(&self, NV_HEAP_POP(self.ready));
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++)
        ok = built->ends[i] != NV_NONE || fail_with_cycle(&self, i, error);

    free_builder(&self);
    return ok;
}

void nv_trace_graph_free(nv_trace_graph *built)
{
    nv_job_graph_free(&built->graph);
    free(built->ends);
    free(built->arrivals);
    free(built->transfers);
    *built = (nv_trace_graph){0};
}
