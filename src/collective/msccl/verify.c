/* The data check of an MSCCL algorithm. It runs the steps once, on chunks that stand for sums of the ranks'
 * inputs. No other order can give another result as long as no two steps race for a chunk, so it checks that
 * too. */
#include "base/limits.h"
#include "base/random.h"
#include "collective/msccl/precedence.h"

#include <assert.h>

/* A sum of input chunks. */
typedef struct {
    uint64_t key;   /* the sum of their hashes */
    uint32_t terms; /* 0 if anything in it was never written */
} content;

typedef struct {
    content held;
    uint32_t writer, last_read; /* a step, and an entry of `reads` made since; each plus 1, or 0 for none */
} chunk;

typedef struct {
    uint32_t step, previous;
} chunk_read;

typedef struct {
    const nv_msccl *algorithm;
    bool in_place;
    chunk **memories;   /* by rank: its input, output and scratch buffers */
    content **messages; /* by sending step, until it is received */
    NV_ARRAY(chunk_read) reads;
    nv_precedence search;
    nv_error *error;
} checker;

static const char *const buffer_names[] = {"input", "output", "scratch"};

static content input_of(uint32_t rank, uint32_t index)
{
    return (content){nv_hash((uint64_t)(rank + 1) << 32 | index), 1};
}

static content sum_of(content some, content more)
{
    uint64_t terms = some.terms && more.terms ? (uint64_t)some.terms + more.terms : 0;
    return (content){some.key + more.key, (uint32_t)NV_MIN(terms, UINT32_MAX)};
}

/* In place, the input and the output are one buffer, of which the smaller is the rank's own shard. */
static chunk *chunks_at(const checker *check, uint32_t rank, nv_msccl_place place)
{
    uint32_t whole = check->algorithm->chunk_count;
    uint32_t size = nv_msccl_buffer_chunks(check->algorithm, rank, place.buffer);
    size_t begin = (size_t)place.buffer * whole;
    if (check->in_place && place.buffer != NV_MSCCL_SCRATCH)
        begin = size < whole ? rank * size : 0;
    return check->memories[rank] + begin + place.offset;
}

static bool fail_check(const checker *check, uint32_t rank, nv_msccl_place place, nv_text *cause)
{
    const nv_msccl *algorithm = check->algorithm;
    nv_fail(check->error, NV_BAD_INPUT, "%s fails the data check%s: rank %u, %s chunk %u: %s",
            algorithm->path, check->in_place && algorithm->out_of_place ? " in place" : "", rank,
            buffer_names[place.buffer], place.offset, cause->chars);
    nv_text_free(cause);
    return false;
}

static bool check_order(checker *check, uint32_t earlier, uint32_t later, nv_msccl_place place)
{
    const nv_msccl *algorithm = check->algorithm;
    if (check->search.visits > NV_MAX_MSCCL_VISITS)
        return nv_fail(check->error, NV_BAD_INPUT,
                       "%s: the data check is over the limit of %d visits to steps; -c 0 runs it unchecked",
                       algorithm->path, NV_MAX_MSCCL_VISITS);
    if (nv_precedes(&check->search, earlier, later))
        return true;
    nv_text cause = {0};
    nv_msccl_add_step_name(algorithm, earlier, &cause);
    nv_text_add(&cause, " and ");
    nv_msccl_add_step_name(algorithm, later, &cause);
    nv_text_add(&cause, " race for it; make one depend on the other");
    return fail_check(check, algorithm->blocks.items[algorithm->steps.items[later].block].rank, place,
                      &cause);
}

/* A read follows the last write, and a write also follows every read since. */
static bool touch(checker *check, uint32_t step, nv_msccl_place place, chunk *touched, bool writes)
{
    if (touched->writer && !check_order(check, touched->writer - 1, step, place))
        return false;
    if (!writes) {
        NV_PUSH(check->reads, (chunk_read){step, touched->last_read});
        touched->last_read = check->reads.count;
        return true;
    }
    assert(!touched->last_read || check->reads.items);
    for (; touched->last_read; touched->last_read = check->reads.items[touched->last_read - 1].previous)
        if (!check_order(check, check->reads.items[touched->last_read - 1].step, step, place))
            return false;
    touched->writer = step + 1;
    return true;
}

static bool run_step(checker *check, uint32_t id)
{
    const nv_msccl_step *step = &check->algorithm->steps.items[id];
    uint32_t rank = check->algorithm->blocks.items[step->block].rank;
    bool receives = step->actions & NV_MSCCL_RECEIVES;
    content *sums = check->messages[id] =
        receives ? check->messages[step->sender] : NV_NEW(content, step->chunk_count);
    if (receives)
        check->messages[step->sender] = NULL;

    nv_msccl_place place = step->source;
    for (uint32_t i = 0; step->actions & NV_MSCCL_READS_SOURCE && i < step->chunk_count;
         i++, place.offset++) {
        chunk *source = chunks_at(check, rank, place);
        sums[i] = receives ? sum_of(sums[i], source->held) : source->held;
        if (!touch(check, id, place, source, false))
            return false;
    }
    place = step->destination;
    for (uint32_t i = 0; step->actions & NV_MSCCL_WRITES && i < step->chunk_count; i++, place.offset++) {
        chunk *destination = chunks_at(check, rank, place);
        destination->held =
            step->actions & NV_MSCCL_READS_DESTINATION ? sum_of(sums[i], destination->held) : sums[i];
        if (!touch(check, id, place, destination, true))
            return false;
    }
    return true;
}

/* `totals` holds the sum over all ranks of each input chunk. */
static bool check_output(const checker *check, uint32_t rank, uint32_t index, const content *totals)
{
    const nv_msccl *algorithm = check->algorithm;
    bool reduces = nv_collectives[algorithm->kind].reduces;
    uint32_t shard_chunks = NV_MAX(1, algorithm->chunk_count / algorithm->rank_count);
    uint32_t source = algorithm->kind == NV_ALL_REDUCE ? index : index % shard_chunks;
    if (algorithm->kind == NV_ALLTOALL || algorithm->kind == NV_REDUCE_SCATTER)
        source += rank * shard_chunks;
    content expected = reduces ? totals[source] : input_of(index / shard_chunks, source);
    nv_msccl_place place = {NV_MSCCL_OUTPUT, index};
    const chunk *found = chunks_at(check, rank, place);
    if (found->held.key == expected.key && found->held.terms == expected.terms)
        return true;

    nv_text cause = {0};
    if (reduces)
        nv_text_add(&cause, "it should be the sum of input chunk %u of all %u ranks", source, expected.terms);
    else
        nv_text_add(&cause, "it should be input chunk %u of rank %u", source, index / shard_chunks);
    if (!found->writer) {
        nv_text_add(&cause, ", but no step writes it");
        return fail_check(check, rank, place, &cause);
    }
    nv_text_add(&cause, ", but ");
    nv_msccl_add_step_name(algorithm, found->writer - 1, &cause);
    if (found->held.terms == 0)
        nv_text_add(&cause, " leaves data in it that nothing had written");
    else if (found->held.terms == expected.terms)
        nv_text_add(&cause, " leaves other data in it");
    else
        nv_text_add(&cause, " leaves %u contribution%s in it", found->held.terms,
                    found->held.terms > 1 ? "s" : "");
    return fail_check(check, rank, place, &cause);
}

static bool check_layout(const nv_msccl *algorithm, const nv_indices *order, bool in_place, nv_error *error)
{
    checker check = {.algorithm = algorithm,
                     .in_place = in_place,
                     .memories = NV_NEW(chunk *, algorithm->rank_count),
                     .messages = NV_NEW(content *, algorithm->steps.count),
                     .search.algorithm = algorithm,
                     .error = error};
    content *totals = NV_NEW(content, algorithm->chunk_count);
    for (uint32_t rank = 0; rank < algorithm->rank_count; rank++) {
        check.memories[rank] =
            NV_NEW(chunk, 2 * (size_t)algorithm->chunk_count + algorithm->scratch_chunks[rank]);
        chunk *inputs = chunks_at(&check, rank, (nv_msccl_place){NV_MSCCL_INPUT, 0});
        for (uint32_t i = 0; i < nv_msccl_buffer_chunks(algorithm, rank, NV_MSCCL_INPUT); i++) {
            inputs[i].held = input_of(rank, i);
            totals[i] = rank == 0 ? inputs[i].held : sum_of(totals[i], inputs[i].held);
        }
    }
    bool ok = true;
    for (uint32_t i = 0; ok && i < order->count; i++)
        ok = run_step(&check, order->items[i]);
    for (uint32_t rank = 0; rank < algorithm->rank_count; rank++) {
        for (uint32_t i = 0; ok && i < nv_msccl_buffer_chunks(algorithm, rank, NV_MSCCL_OUTPUT); i++)
            ok = check_output(&check, rank, i, totals);
        free(check.memories[rank]);
    }
    for (uint32_t id = 0; id < algorithm->steps.count; id++)
        free(check.messages[id]);
    free((void *)check.memories);
    free((void *)check.messages);
    free(check.reads.items);
    free(totals);
    nv_precedence_free(&check.search);
    return ok;
}

bool nv_msccl_verify(const nv_msccl *algorithm, nv_error *error)
{
    nv_indices order = {0};
    nv_msccl_buffering unbounded = {1, UINT64_MAX, UINT32_MAX};
    bool ok = nv_msccl_schedule(algorithm, unbounded, &order, error) &&
              (!algorithm->out_of_place || check_layout(algorithm, &order, false, error)) &&
              (!algorithm->in_place || check_layout(algorithm, &order, true, error));
    free(order.items);
    return ok;
}
