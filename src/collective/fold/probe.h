/* Tells thread blocks and pipes apart by asking their kernel for its steps, so that no algorithm has to say
 * how it may be folded. */
#ifndef NV_COLLECTIVE_FOLD_PROBE_H
#define NV_COLLECTIVE_FOLD_PROBE_H

#include "collective/program.h"

typedef struct {
    uint64_t colour; /* a hash of its delays, and of the steps that write and read it */
    float bytes;     /* that it carries in all */
} nv_pipe_use;

/* Fills in the zeroed arrays: for each block a hash of its steps, and the use of each pipe. False if the
 * steps are too many to ask for. */
bool nv_probe_program(const nv_program *program, uint64_t *block_colours, nv_pipe_use *pipes);

#endif
