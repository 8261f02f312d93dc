/* A collective algorithm of the user's own, read from MSCCL XML. Each GPU has thread blocks, which take their
 * steps in order. A step moves equal chunks among three buffers, and to or from its thread block's peers. */
#ifndef NV_COLLECTIVE_MSCCL_MSCCL_H
#define NV_COLLECTIVE_MSCCL_MSCCL_H

#include "base/error.h"
#include "base/text/text.h"
#include "collective/collective.h"

typedef enum {
    NV_MSCCL_INPUT,
    NV_MSCCL_OUTPUT,
    NV_MSCCL_SCRATCH,
    NV_MSCCL_BUFFERS,
} nv_msccl_buffer;

/* A step adds up what it receives and reads, and then writes and sends the sum. */
enum {
    NV_MSCCL_RECEIVES = 1,
    NV_MSCCL_READS_SOURCE = 2,
    NV_MSCCL_READS_DESTINATION = 4,
    NV_MSCCL_WRITES = 8,
    NV_MSCCL_SENDS = 16,
};

typedef struct {
    nv_msccl_buffer buffer;
    uint32_t offset; /* in chunks */
} nv_msccl_place;

/* Steps and thread blocks are numbered through the whole file. NV_NONE stands for none. */
typedef struct {
    uint32_t actions, chunk_count;
    nv_msccl_place source, destination; /* those that it uses lie within their buffers */
    uint32_t block, line;
    uint32_t dependency; /* a step of the same GPU, which must have ended */
    uint32_t sender;     /* the step whose chunks it receives */

    /* The steps that depend on it are a list. Its thread block's waits, and its signals to those steps, are
     * numbered as a walk through all the lists meets them. */
    uint32_t first_dependent, next_dependent;
    uint32_t wait, first_signal, signal_count;
} nv_msccl_step;

typedef struct {
    uint32_t rank, id, line;
    uint32_t first_step, step_count;
    uint32_t sender, receiver; /* the thread blocks that it really exchanges data with */
    uint32_t most_chunks;      /* of one step */
} nv_msccl_block;

struct nv_msccl {
    char *path;
    nv_collective_kind kind; /* all_reduce, all_gather, reduce_scatter or alltoall */
    nv_proto proto;
    uint32_t rank_count;
    uint32_t chunk_count; /* into which the collective's size is cut */
    bool in_place, out_of_place;
    uint64_t min_bytes, max_bytes; /* the sizes that it is meant for */
    uint32_t *scratch_chunks;      /* by rank */
    NV_ARRAY(nv_msccl_block) blocks;
    NV_ARRAY(nv_msccl_step) steps;
};

/* Every failure below is NV_BAD_INPUT, and begins with the file's path. */

/* Returns NULL unless the text is well formed, and each send and dependency has its counterpart. */
nv_msccl *nv_msccl_parse(const char *text, const char *path, nv_error *error);
void nv_msccl_free(nv_msccl *algorithm);

/* The chunks of a rank's input, output or scratch buffer. */
uint32_t nv_msccl_buffer_chunks(const nv_msccl *algorithm, uint32_t rank, nv_msccl_buffer buffer);

/* Adds "gpu 3 tb 1 step 4 (line 80)". */
void nv_msccl_add_step_name(const nv_msccl *algorithm, uint32_t step, nv_text *text);

/* How steps are cut into messages, and how many of those a connection holds. */
typedef struct {
    uint64_t chunk_bytes, message_bytes;
    uint32_t slots;
} nv_msccl_buffering;

static inline uint32_t nv_msccl_messages(nv_msccl_buffering buffering, uint32_t chunk_count)
{
    return chunk_count ? (uint32_t)((chunk_count * buffering.chunk_bytes - 1) / buffering.message_bytes + 1)
                       : 0;
}

/* Fills the empty `order` with the steps as they could end, or fails with the steps that wait for each other.
 * The caller frees `order` either way. `buffering.chunk_bytes` is not 0. */
bool nv_msccl_schedule(const nv_msccl *algorithm, nv_msccl_buffering buffering, nv_indices *order,
                       nv_error *error);

/* The data check. It follows every chunk, and proves that the outputs are right in whatever order the thread
 * blocks run. Otherwise it names a rank and a chunk, or a deadlock. */
bool nv_msccl_verify(const nv_msccl *algorithm, nv_error *error);

#endif
