/* Whether one step of an MSCCL algorithm always ends before another begins: through the order within a thread
 * block, dependencies, and messages. */
#ifndef NV_COLLECTIVE_MSCCL_PRECEDENCE_H
#define NV_COLLECTIVE_MSCCL_PRECEDENCE_H

#include "collective/msccl/msccl.h"

/* A search backwards from one step, which goes only as far as the questions need. Set `algorithm` and zero
 * the rest. */
typedef struct {
    const nv_msccl *algorithm;
    uint32_t from;        /* the step that the search began at */
    uint32_t *reached;    /* by thread block: one past its last step that is known to come before, or 0 */
    nv_indices touched;   /* the thread blocks with such a step */
    nv_indices near, far; /* steps reached and not yet followed: on the GPU of `from`, and on others */
    uint32_t far_next;
    uint64_t visits; /* steps reached by all searches so far */
} nv_precedence;

/* True also if the two are the same step. Ask of the steps of one thread block in their order. */
bool nv_precedes(nv_precedence *search, uint32_t earlier, uint32_t later);
void nv_precedence_free(nv_precedence *search);

#endif
