/* The inside of an nv_execution: execution.c runs it, execution_skip.c skips it forward, stall.c describes
 * it, and stays.c times its ranks. */
#ifndef NV_COLLECTIVE_EXECUTION_STATE_H
#define NV_COLLECTIVE_EXECUTION_STATE_H

#include "base/pool.h"
#include "collective/data_check.h"
#include "collective/execution.h"
#include "collective/steady_state.h"

/* A message, from its sending until its receiver has used it. */
typedef struct {
    nv_checksum checksum;
    nv_critical_path path; /* that led to it */
    uint64_t size_bytes;
    uint32_t pipe;
    uint32_t next;        /* in its pipe */
    uint32_t undelivered; /* its data, and its requests if it has any */
    float proxy_wait_ps;  /* behind the earlier messages of its pipe */
} nv_pipe_message;

typedef struct {
    uint32_t first, last;  /* messages, oldest first */
    uint16_t in_use;       /* slots */
    uint16_t usable;       /* messages that the receiver may take */
    int64_t proxy_free_ps; /* from `origin_ps`: when its host thread would have passed them all on */
} nv_pipe_state;

typedef struct {
    nv_step step;
    nv_checksum checksum;
    uint64_t loop;
    uint32_t index;        /* of its step in the loop */
    uint32_t next_of_rank; /* the next thread block of the same rank */
    uint32_t awaited;      /* the pipe that its step waits for, or NV_NONE */
    uint32_t ready;        /* the step's pipes that are known to be ready, inputs first */
    uint32_t unsent;       /* its messages that have not left yet */
    bool flushing;         /* its step waits for those messages to leave */
    bool working;          /* its step waits for its own work */
    nv_wait timer_wait;    /* what that work counts as */
    uint32_t pipeline;     /* once the execution has found them */
    int64_t start_ps;
    int64_t advanced_ps; /* when its position in the steady state last grew */
    nv_critical_path path;
    int64_t work_ps; /* the least time of its steps so far, pauses apart */
} nv_block_state;

typedef struct {
    uint32_t first_block;
    uint32_t unfinished; /* its thread blocks, and its launch */
    bool joined;
} nv_rank_state;

/* How long a thread block or a rank is tied up in a pipelined collective. */
typedef struct {
    int64_t needed_ps; /* when it first took a step or was first sent data, or NV_NEVER */
    int64_t left_ps;
} nv_stay;

/* See execution_skip.h. Distances are in loops, or in steps if the execution skips steps. */
typedef struct {
    uint64_t slowest; /* its position at the last milestone */
    bool ended;       /* by then */
    double speed;     /* as a multiple of the slowest pipeline's */
    double owed;      /* periods, left over from rounding its skips */
} nv_pipeline;

struct nv_execution {
    nv_execution_config config;
    nv_network *network;
    nv_program program;
    nv_block_state *blocks;
    nv_pipe_state *pipes;
    nv_rank_state *ranks; /* by rank, and then one for all the switches */
    nv_stay *stays;       /* by thread block; NULL unless the plan is pipelined */
    NV_POOL(nv_pipe_message) messages;
    uint32_t unfinished; /* entries of `ranks` */
    uint32_t left;       /* the rank that the current notice has finished, or NV_NONE */
    uint64_t loop_count;
    uint64_t notices_due; /* of its messages and timers */
    int64_t now_ps;
    int64_t origin_ps;     /* where paths begin: its start, moved on by the time that was skipped */
    nv_critical_path path; /* of the thread block that last took a step */

    nv_checker checker;
    nv_steady_state steady;
    bool skips_steps;
    uint64_t skipped;                /* loops, or steps */
    bool skipped_unevenly;           /* its pipelines by different distances */
    uint64_t pattern_end;            /* the position at which the pattern of the last milestone ends */
    NV_ARRAY(nv_pipeline) pipelines; /* from its first milestone */
    nv_critical_path marked_path, skipped_path;
    int64_t work_ps, marked_work_ps, skipped_work_ps; /* of the busiest thread block */
};

/* The pipes to which thread block `id` sends in its current step. */
static inline const uint32_t *nv_step_outputs(const nv_execution *execution, uint32_t id)
{
    const nv_thread_block *block = &execution->program.blocks.items[id];
    return &execution->program
                .ends[block->first_end + block->input_count + execution->blocks[id].step.first_output];
}

/* In execution_skip.c, once the program is built. */
void nv_execution_open_windows(nv_execution *execution);

/* In stays.c. None is needed yet. Release with free(). */
nv_stay *nv_stays_create(uint32_t count);
/* The longest stay of any rank, given those of the program's thread blocks. */
int64_t nv_longest_stay_ps(const nv_program *program, const nv_stay *block_stays);

#endif
