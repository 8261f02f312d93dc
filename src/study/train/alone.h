/* How each of a graph's waves goes when it has the machine to itself.
 *
 * A wave whose groups all stay within their nodes or NVLink domains falls into a piece for each of those.
 * Any other is one piece. Of pieces that are alike (likeness.h), in whichever wave, only one is simulated. */
#ifndef NV_STUDY_TRAIN_ALONE_H
#define NV_STUDY_TRAIN_ALONE_H

#include "sim/faults/fault.h"
#include "sim/simulate.h"
#include "workload/graph.h"

/* What one direction of one link carried. */
typedef struct {
    double payload_bytes, busy_ps;
} nv_link_load;

/* The links that some traffic used. */
typedef struct {
    nv_indices slots;    /* 2 * link + direction */
    nv_link_load *loads; /* of each */
} nv_footprint;

typedef struct {
    nv_wave groups;
    uint32_t model; /* the piece that was simulated for it, which owns `footprint.loads` */
    nv_footprint footprint;
    int64_t time_ps;
    nv_outcome choice; /* of its first group */
} nv_piece;

typedef struct {
    NV_ARRAY(nv_piece) pieces;
    uint32_t *first_pieces; /* by wave, and one more. A wave that no operation uses has none */
    nv_indices interrupted; /* links that errors drove into recovery */
    bool *faults_felt;      /* by fault of the options: whether it touched anything in use */
} nv_alone;

/* Declares `piece`, and visits each of the wave's. */
#define NV_EACH_PIECE(piece, alone, wave)                                                                    \
    for (const nv_piece *(piece) = (alone)->pieces.items + (alone)->first_pieces[wave];                      \
         (piece) < (alone)->pieces.items + (alone)->first_pieces[(wave) + 1]; (piece)++)

typedef struct {
    const nv_topology *topology;
    const nv_sim_options *options; /* with the faults that last throughout */
    const nv_faults *faults;       /* all of them: pieces are alike only if they will meet the same ones */
    bool every_wave;               /* simulate each, and whole */
    nv_progress progress;
} nv_alone_config;

/* A wave that a fault stops is NV_JOB_FAILED. Free `alone` whatever the outcome. */
bool nv_alone_simulate(const nv_alone_config *config, const nv_job_graph *graph, nv_alone *alone,
                       nv_strings *warnings, nv_error *error);
void nv_alone_free(nv_alone *alone);

/* Replaces `footprint` with the row's, which has all its links. A row that failed is NV_JOB_FAILED. */
bool nv_footprint_take(const nv_row *row, nv_footprint *footprint, nv_error *error);

/* For nv_batch.build: NV_JOB_FAILED if a GPU is lost. */
bool nv_step_has_its_gpus(const nv_topology *topology, const nv_indices *lost_gpus, nv_error *error);

#endif
