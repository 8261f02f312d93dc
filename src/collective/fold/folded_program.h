/* A program cut down to one thread block and one pipe of each class. A pipe keeps the connections of several
 * of its class, sends each message on all of them, and takes it as arrived when the last copy has. */
#ifndef NV_COLLECTIVE_FOLD_FOLDED_PROGRAM_H
#define NV_COLLECTIVE_FOLD_FOLDED_PROGRAM_H

#include "collective/program.h"

/* A connection that a program would open. */
typedef struct {
    nv_path_request path; /* with the `flow` that it would have */
    uint32_t pipe;
    uint8_t engine;
    bool carries_requests;
} nv_planned_connection;

typedef NV_ARRAY(nv_planned_connection) nv_planned_connections;

struct nv_folded_program {
    nv_program whole;          /* wired but not connected; kernels take their steps from it */
    nv_connections no_network; /* of `whole` */
    nv_planned_connections connections;

    nv_program kept;
    uint32_t *stand_ins;    /* by block of `whole`: the kept block that runs for it, if any does */
    nv_indices originals;   /* by kept block: its number in `whole` */
    nv_indices first_place; /* by kept block, in `places` */
    /* For each of a kept block's inputs in `whole` and one more, how many before it were kept; then the same
     * for its outputs. */
    nv_indices places;
};

/* Wires the whole plan, and lists its connections, with flows numbered after `flows_before`. NULL if that
 * fails, as it then will when it is run. */
nv_folded_program *nv_folded_program_wire(const nv_plan *plan, const nv_connections *empty_pool,
                                          uint32_t flows_before);
void nv_folded_program_free(nv_folded_program *folded);

/* Keeps the blocks and pipes that are their own twins; any other block's twin may be NV_NONE if no pipe that
 * is kept ends there. Pipes with one twin must be used by the same steps. It rewrites `pipe_twins` as numbers
 * of kept pipes. The caller then replaces `connections` with those to open, on kept pipes. */
void nv_folded_program_keep(nv_folded_program *folded, const uint32_t *block_twins, uint32_t *pipe_twins);

/* For a plan that rotates: wires the senders alone, and keeps their blocks. Sender i stands for each rank
 * that leaves i when divided by their number, and a pipe to such a rank ends at it. NULL as above. */
nv_folded_program *nv_folded_program_wire_senders(nv_plan *plan, const nv_connections *empty_pool,
                                                  const nv_indices *senders);

/* For nv_program_build: gives `program` the kept blocks and pipes, and connects them. */
bool nv_folded_program_open(const nv_folded_program *folded, nv_program *program);

/* As a kernel's `step`, for a kept block. */
bool nv_folded_program_step(const nv_folded_program *folded, uint32_t block, uint64_t loop, uint32_t index,
                            nv_step *step);

#endif
