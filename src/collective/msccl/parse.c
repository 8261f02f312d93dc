/* Reads MSCCL XML: <algo> holds a <gpu> for each rank, which holds <tb> elements, which hold <step> elements.
 */
#include "collective/msccl/msccl.h"

#include "base/intern.h"
#include "base/limits.h"
#include "base/text/suggest.h"
#include "base/units.h"

#include <assert.h>
#include <expat.h>
#include <string.h>

/* Each list of names is followed by what they stand for. */
static const char *const collective_names[] = {"allreduce",      "alltoall",      "allgather",
                                               "reduce_scatter", "reducescatter", NULL};
static const nv_collective_kind collectives[] = {NV_ALL_REDUCE, NV_ALLTOALL, NV_ALL_GATHER, NV_REDUCE_SCATTER,
                                                 NV_REDUCE_SCATTER};
static const char *const buffer_names[] = {"i", "o", "s", NULL};
static const char *const type_names[] = {"nop", "s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", NULL};
static const uint32_t type_actions[] = {
    0,
    NV_MSCCL_READS_SOURCE | NV_MSCCL_SENDS,
    NV_MSCCL_RECEIVES | NV_MSCCL_WRITES,
    NV_MSCCL_RECEIVES | NV_MSCCL_WRITES | NV_MSCCL_SENDS,
    NV_MSCCL_RECEIVES | NV_MSCCL_READS_SOURCE | NV_MSCCL_SENDS,
    NV_MSCCL_RECEIVES | NV_MSCCL_READS_SOURCE | NV_MSCCL_WRITES,
    NV_MSCCL_RECEIVES | NV_MSCCL_READS_SOURCE | NV_MSCCL_WRITES | NV_MSCCL_SENDS,
    NV_MSCCL_READS_SOURCE | NV_MSCCL_WRITES,
    NV_MSCCL_READS_SOURCE | NV_MSCCL_READS_DESTINATION | NV_MSCCL_WRITES,
};

/* What the file says of a step or a thread block, until that is resolved into numbers. */
typedef struct {
    uint32_t block_id, step; /* of its dependency */
    bool signals;
} step_refs;

typedef struct {
    uint32_t send, receive, channel;
} block_refs;

typedef struct {
    XML_Parser parser;
    nv_msccl *algorithm;
    nv_error *error;
    bool failed;
    uint32_t depth;
    const char **attributes; /* of the element being read */
    uint32_t rank;
    uint32_t *first_blocks; /* by rank; NV_NONE until its <gpu> is met */
    uint64_t held_chunks, moved_chunks;
    NV_ARRAY(step_refs) step_refs;
    NV_ARRAY(block_refs) block_refs;
} reader;

/* ---- Attributes ---- */

static uint32_t line_of(const reader *in)
{
    return (uint32_t)XML_GetCurrentLineNumber(in->parser);
}

static const char *find(const reader *in, const char *key)
{
    for (const char **pair = in->attributes; *pair; pair += 2)
        if (strcmp(pair[0], key) == 0)
            return pair[1];
    return NULL;
}

static bool require(const reader *in, const char *key)
{
    return find(in, key) || nv_fail(in->error, NV_BAD_INPUT, "the attribute \"%s\" is missing", key);
}

/* Leaves `value` alone if the attribute is absent. */
static bool read_optional(const reader *in, const char *key, uint64_t min, uint64_t max, uint64_t *value)
{
    return !find(in, key) || nv_parse_count(find(in, key), min, max, value, in->error) ||
           nv_fail_in(in->error, "%s", key);
}

static bool read_count(const reader *in, const char *key, uint32_t min, uint32_t max, uint32_t *value)
{
    uint64_t whole = min;
    bool ok = require(in, key) && read_optional(in, key, min, max, &whole);
    *value = (uint32_t)whole;
    return ok;
}

/* -1, or no such attribute, is NV_NONE. */
static bool read_reference(const reader *in, const char *key, uint32_t max, uint32_t *value)
{
    *value = NV_NONE;
    return !find(in, key) || strcmp(find(in, key), "-1") == 0 || read_count(in, key, 0, max, value);
}

static bool read_choice(const reader *in, const char *key, const char *const *choices, uint32_t *value)
{
    return require(in, key) && (nv_parse_choice(find(in, key), "value", choices, value, in->error) ||
                                nv_fail_in(in->error, "%s", key));
}

static bool check_position(const reader *in, const char *key, uint32_t expected)
{
    uint32_t given = 0;
    return read_count(in, key, 0, NV_NONE - 1, &given) &&
           (given == expected ||
            nv_fail(in->error, NV_BAD_INPUT, "%s is %u where %u is next; number them from 0, in order", key,
                    given, expected));
}

static bool count_chunks(const reader *in, uint64_t *total, uint64_t more, const char *what)
{
    *total += more;
    return *total <= NV_MAX_MSCCL_CHUNKS ||
           nv_fail(in->error, NV_BAD_INPUT, "%s more than the limit of %d chunks", what, NV_MAX_MSCCL_CHUNKS);
}

/* ---- Elements ---- */

static bool read_algo(reader *in)
{
    nv_msccl *algorithm = in->algorithm;
    uint32_t kind = 0, proto = 0;
    uint64_t in_place = 0;
    algorithm->max_bytes = UINT64_MAX;
    if (!read_choice(in, "coll", collective_names, &kind) ||
        !read_choice(in, "proto", nv_proto_names + NV_PROTO_LL, &proto) ||
        !read_count(in, "ngpus", 1, NV_MAX_GPUS, &algorithm->rank_count) ||
        !read_count(in, "nchunksperloop", 1, NV_MAX_MSCCL_CHUNKS, &algorithm->chunk_count) ||
        !read_optional(in, "inplace", 0, 1, &in_place) ||
        !read_optional(in, "minBytes", 0, UINT64_MAX, &algorithm->min_bytes) ||
        !read_optional(in, "maxBytes", 0, UINT64_MAX, &algorithm->max_bytes))
        return false;
    uint64_t out_of_place = !in_place;
    if (!read_optional(in, "outofplace", !in_place, 1, &out_of_place))
        return false;
    algorithm->kind = collectives[kind];
    algorithm->proto = NV_PROTO_LL + proto;
    algorithm->in_place = in_place;
    algorithm->out_of_place = out_of_place;
    if (algorithm->max_bytes == 0) /* as msccl-tools writes "no limit" */
        algorithm->max_bytes = UINT64_MAX;
    assert(algorithm->rank_count > 0);
    if (nv_collectives[algorithm->kind].split && algorithm->chunk_count % algorithm->rank_count)
        return nv_fail(in->error, NV_BAD_INPUT,
                       "%s needs nchunksperloop to be a multiple of ngpus, and %u is none of %u",
                       collective_names[kind], algorithm->chunk_count, algorithm->rank_count);
    algorithm->scratch_chunks = NV_NEW(uint32_t, algorithm->rank_count);
    in->first_blocks = NV_NEW(uint32_t, algorithm->rank_count);
    memset(in->first_blocks, 0xff, algorithm->rank_count * sizeof *in->first_blocks);
    return count_chunks(in, &in->held_chunks, (uint64_t)algorithm->rank_count * algorithm->chunk_count,
                        "the buffers hold");
}

static bool read_gpu(reader *in)
{
    uint64_t scratch_chunks = 0;
    if (!read_count(in, "id", 0, in->algorithm->rank_count - 1, &in->rank) ||
        !read_optional(in, "s_chunks", 0, NV_MAX_MSCCL_CHUNKS, &scratch_chunks))
        return false;
    if (in->first_blocks[in->rank] != NV_NONE)
        return nv_fail(in->error, NV_BAD_INPUT, "gpu %u is described twice", in->rank);
    in->first_blocks[in->rank] = in->algorithm->blocks.count;
    in->algorithm->scratch_chunks[in->rank] = (uint32_t)scratch_chunks;
    return count_chunks(in, &in->held_chunks, scratch_chunks, "the buffers hold");
}

static bool read_block(reader *in)
{
    nv_msccl *algorithm = in->algorithm;
    uint32_t id = algorithm->blocks.count - in->first_blocks[in->rank];
    block_refs refs;
    if (!check_position(in, "id", id) || !read_reference(in, "send", algorithm->rank_count - 1, &refs.send) ||
        !read_reference(in, "recv", algorithm->rank_count - 1, &refs.receive) ||
        !read_count(in, "chan", 0, NV_NONE - 1, &refs.channel))
        return false;
    if (refs.send == in->rank || refs.receive == in->rank)
        return nv_fail(in->error, NV_BAD_INPUT, "gpu %u is its own peer; use a step of type cpy", in->rank);
    NV_PUSH(in->block_refs, refs);
    NV_PUSH(algorithm->blocks,
            (nv_msccl_block){in->rank, id, line_of(in), algorithm->steps.count, 0, NV_NONE, NV_NONE, 0});
    return true;
}

static bool read_place(const reader *in, const char *buffer_key, const char *offset_key, uint32_t chunk_count,
                       nv_msccl_place *place)
{
    uint32_t buffer = 0;
    if (!read_choice(in, buffer_key, buffer_names, &buffer) ||
        !read_count(in, offset_key, 0, NV_MAX_MSCCL_CHUNKS, &place->offset))
        return false;
    place->buffer = buffer;
    uint32_t size = nv_msccl_buffer_chunks(in->algorithm, in->rank, buffer);
    return place->offset + chunk_count <= size ||
           nv_fail(in->error, NV_BAD_INPUT,
                   "%s %u and cnt %u run past the end of buffer %s, which has %u chunks", offset_key,
                   place->offset, chunk_count, buffer_names[buffer], size);
}

static bool read_step(reader *in)
{
    nv_msccl *algorithm = in->algorithm;
    nv_msccl_step step = {.block = algorithm->blocks.count - 1,
                          .line = line_of(in),
                          .dependency = NV_NONE,
                          .sender = NV_NONE,
                          .first_dependent = NV_NONE};
    nv_msccl_block *block = &algorithm->blocks.items[step.block];
    const block_refs *peers = &in->block_refs.items[step.block];
    step_refs refs;
    uint32_t type = 0;
    uint64_t signals = 1;
    if (!check_position(in, "s", block->step_count) || !read_choice(in, "type", type_names, &type) ||
        !read_reference(in, "depid", NV_NONE - 1, &refs.block_id) ||
        !read_reference(in, "deps", NV_NONE - 1, &refs.step) || !read_optional(in, "hasdep", 0, 1, &signals))
        return false;
    refs.signals = signals;
    step.actions = type_actions[type];
    if (step.actions & NV_MSCCL_SENDS && peers->send == NV_NONE)
        return nv_fail(in->error, NV_BAD_INPUT, "type %s sends, but its tb has send=\"-1\"",
                       type_names[type]);
    if (step.actions & NV_MSCCL_RECEIVES && peers->receive == NV_NONE)
        return nv_fail(in->error, NV_BAD_INPUT, "type %s receives, but its tb has recv=\"-1\"",
                       type_names[type]);
    if ((step.actions && !read_count(in, "cnt", 1, NV_MAX_MSCCL_CHUNKS, &step.chunk_count)) ||
        (step.actions & NV_MSCCL_READS_SOURCE &&
         !read_place(in, "srcbuf", "srcoff", step.chunk_count, &step.source)) ||
        (step.actions & NV_MSCCL_WRITES &&
         !read_place(in, "dstbuf", "dstoff", step.chunk_count, &step.destination)))
        return false;
    block->step_count++;
    block->most_chunks = NV_MAX(block->most_chunks, step.chunk_count);
    NV_PUSH(algorithm->steps, step);
    NV_PUSH(in->step_refs, refs);
    return count_chunks(in, &in->moved_chunks, step.chunk_count, "the steps move");
}

/* By depth. */
static const struct {
    const char *name;
    bool (*read)(reader *);
} elements[] = {{"algo", read_algo}, {"gpu", read_gpu}, {"tb", read_block}, {"step", read_step}};

static bool fail_at(reader *in, uint32_t line)
{
    in->failed = true;
    return nv_fail_in(in->error, "%s:%u", in->algorithm->path, line);
}

static void XMLCALL begin_element(void *self, const char *name, const char **attributes)
{
    reader *in = self;
    uint32_t depth = in->depth++;
    in->attributes = attributes;
    if (in->failed)
        return;
    if (depth == NV_COUNT(elements))
        nv_fail(in->error, NV_BAD_INPUT, "a <step> holds no other element");
    else if (strcmp(name, elements[depth].name) != 0)
        nv_fail(in->error, NV_BAD_INPUT, "expected MSCCL's <%s> here, not <%.40s>", elements[depth].name,
                name);
    else if (elements[depth].read(in))
        return;
    fail_at(in, line_of(in));
    XML_StopParser(in->parser, XML_FALSE);
}

static void XMLCALL end_element(void *self, const char *name)
{
    (void)name;
    ((reader *)self)->depth--;
}

/* Entities could make a small file expand without bound. */
static void XMLCALL refuse_entity(void *self, const char *name, const char *system, const char *public,
                                  int subset)
{
    (void)name, (void)system, (void)public, (void)subset;
    reader *in = self;
    nv_fail(in->error, NV_BAD_INPUT, "an MSCCL file has no DOCTYPE; remove it");
    fail_at(in, line_of(in));
    XML_StopParser(in->parser, XML_FALSE);
}

/* ---- References ---- */

static bool resolve_dependency(reader *in, uint32_t id)
{
    nv_msccl *algorithm = in->algorithm;
    nv_msccl_step *step = &algorithm->steps.items[id];
    step_refs refs = in->step_refs.items[id];
    if (refs.block_id == NV_NONE)
        return true;
    uint32_t rank = algorithm->blocks.items[step->block].rank;
    uint64_t other = (uint64_t)in->first_blocks[rank] + refs.block_id;
    if (other >= algorithm->blocks.count || algorithm->blocks.items[other].rank != rank)
        return nv_fail(in->error, NV_BAD_INPUT, "depid: gpu %u has no tb %u", rank, refs.block_id);
    if (refs.step >= algorithm->blocks.items[other].step_count)
        return nv_fail(in->error, NV_BAD_INPUT, "deps: gpu %u tb %u has no step %d", rank, refs.block_id,
                       (int)refs.step);
    step->dependency = algorithm->blocks.items[other].first_step + refs.step;
    nv_msccl_step *awaited = &algorithm->steps.items[step->dependency];
    step->next_dependent = awaited->first_dependent;
    awaited->first_dependent = id;
    return in->step_refs.items[step->dependency].signals ||
           nv_fail(
               in->error, NV_BAD_INPUT,
               "it waits for the step on line %u, which has hasdep=\"0\" and so never says that it has ended",
               awaited->line);
}

static void number_signals(nv_msccl *algorithm)
{
    nv_msccl_step *steps = algorithm->steps.items;
    uint32_t *waits = NV_NEW(uint32_t, algorithm->blocks.count);
    for (uint32_t id = 0; id < algorithm->steps.count; id++) {
        if (id > 0 && steps[id - 1].block == steps[id].block)
            steps[id].first_signal = steps[id - 1].first_signal + steps[id - 1].signal_count;
        for (uint32_t i = steps[id].first_dependent; i != NV_NONE; i = steps[i].next_dependent) {
            steps[i].wait = waits[steps[i].block]++;
            steps[id].signal_count++;
        }
    }
    free(waits);
}

/* The sends from one GPU to another on one channel. */
typedef struct {
    uint32_t sender, receiver; /* thread blocks */
    nv_indices sends, receives;
} connection;

typedef struct {
    nv_interner keys;
    NV_ARRAY(connection) list;
} connections;

static bool add_end(reader *in, connections *all, uint32_t id, bool sends)
{
    uint32_t block = in->algorithm->steps.items[id].block, rank = in->algorithm->blocks.items[block].rank;
    block_refs refs = in->block_refs.items[block];
    uint32_t key[] = {sends ? rank : refs.receive, sends ? refs.send : rank, refs.channel};
    uint32_t number = nv_intern(&all->keys, key, sizeof key);
    if (number == all->list.count)
        NV_PUSH(all->list, (connection){.sender = NV_NONE, .receiver = NV_NONE});
    connection *found = &all->list.items[number];
    uint32_t *owner = sends ? &found->sender : &found->receiver;
    nv_indices *steps = sends ? &found->sends : &found->receives;
    if (*owner != NV_NONE && *owner != block)
        return nv_fail(
            in->error, NV_BAD_INPUT,
            "the tb on line %u already has this end of the connection from gpu %u to gpu %u on channel %u",
            in->algorithm->blocks.items[*owner].line, key[0], key[1], key[2]);
    *owner = block;
    NV_PUSH(*steps, id);
    return true;
}

/* The n-th send of a connection belongs to its n-th receive. */
static bool match_steps(reader *in, const connection *pair)
{
    nv_msccl_step *steps = in->algorithm->steps.items;
    if (pair->sends.count != pair->receives.count) {
        bool sends = pair->sends.count > pair->receives.count;
        uint32_t odd =
            sends ? pair->sends.items[pair->receives.count] : pair->receives.items[pair->sends.count];
        block_refs refs = in->block_refs.items[steps[odd].block];
        nv_fail(
            in->error, NV_BAD_INPUT, "gpu %u has no %s on channel %u to match this step: it has %u for %u",
            sends ? refs.send : refs.receive, sends ? "receive" : "send", refs.channel,
            NV_MIN(pair->sends.count, pair->receives.count), NV_MAX(pair->sends.count, pair->receives.count));
        return fail_at(in, steps[odd].line);
    }
    for (uint32_t i = 0; i < pair->sends.count; i++) {
        nv_msccl_step *receive = &steps[pair->receives.items[i]];
        const nv_msccl_step *send = &steps[receive->sender = pair->sends.items[i]];
        if (send->chunk_count != receive->chunk_count) {
            nv_fail(in->error, NV_BAD_INPUT, "cnt is %u, but the matching send on line %u has %u",
                    receive->chunk_count, send->line, send->chunk_count);
            return fail_at(in, receive->line);
        }
    }
    in->algorithm->blocks.items[pair->sender].receiver = pair->receiver;
    in->algorithm->blocks.items[pair->receiver].sender = pair->sender;
    return true;
}

static void resolve(reader *in)
{
    nv_msccl *algorithm = in->algorithm;
    for (uint32_t rank = 0; rank < algorithm->rank_count && !in->failed; rank++) {
        if (in->first_blocks[rank] == NV_NONE)
            in->failed = !nv_fail(in->error, NV_BAD_INPUT, "%s: ngpus is %u, but there is no <gpu id=\"%u\">",
                                  algorithm->path, algorithm->rank_count, rank);
    }
    connections all = {0};
    for (uint32_t id = 0; id < algorithm->steps.count && !in->failed; id++) {
        const nv_msccl_step *step = &algorithm->steps.items[id];
        if (!resolve_dependency(in, id) || (step->actions & NV_MSCCL_SENDS && !add_end(in, &all, id, true)) ||
            (step->actions & NV_MSCCL_RECEIVES && !add_end(in, &all, id, false)))
            fail_at(in, step->line);
    }
    for (uint32_t i = 0; i < all.list.count; i++) {
        if (!in->failed)
            match_steps(in, &all.list.items[i]);
        free(all.list.items[i].sends.items);
        free(all.list.items[i].receives.items);
    }
    free(all.list.items);
    nv_interner_free(&all.keys);
    number_signals(algorithm);
}

nv_msccl *nv_msccl_parse(const char *text, const char *path, nv_error *error)
{
    reader in = {.parser = XML_ParserCreate("UTF-8"), .algorithm = NV_NEW(nv_msccl, 1), .error = error};
    in.algorithm->path = nv_strdup(path);
    XML_SetUserData(in.parser, &in);
    XML_SetElementHandler(in.parser, begin_element, end_element);
    XML_SetStartDoctypeDeclHandler(in.parser, refuse_entity);
    if (XML_Parse(in.parser, text, (int)strlen(text), XML_TRUE) != XML_STATUS_OK && !in.failed) {
        nv_fail(error, NV_BAD_INPUT, "not well-formed XML: %s", XML_ErrorString(XML_GetErrorCode(in.parser)));
        fail_at(&in, line_of(&in));
    }
    if (!in.failed)
        resolve(&in);
    XML_ParserFree(in.parser);
    free(in.first_blocks);
    free(in.step_refs.items);
    free(in.block_refs.items);
    if (in.failed)
        nv_msccl_free(in.algorithm);
    return in.failed ? NULL : in.algorithm;
}
