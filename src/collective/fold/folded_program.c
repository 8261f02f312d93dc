/* Wires a plan without a network, cuts the program down, and translates its steps. */
#include "collective/fold/folded_program.h"

/* A network that only notes what it is asked to connect. */
typedef struct {
    nv_network network;
    nv_planned_connections *connections;
    uint32_t flows_before;
} recorder;

static bool record(nv_network *network, const nv_path_request *path, nv_engine engine, uint32_t *connection,
                   nv_error *error)
{
    (void)error;
    recorder *self = (recorder *)network;
    *connection = self->connections->count;
    nv_planned_connection planned = {.path = *path, .engine = (uint8_t)engine};
    planned.path.flow = self->flows_before + *connection + 1;
    NV_PUSH(*self->connections, planned);
    return true;
}

nv_folded_program *nv_folded_program_wire(const nv_plan *plan, const nv_connections *empty_pool,
                                          uint32_t flows_before)
{
    static const nv_network_ops ops = {.connect = record};
    nv_folded_program *folded = NV_NEW(nv_folded_program, 1);
    recorder network = {{.ops = &ops}, &folded->connections, flows_before};
    nv_connections pool = folded->no_network = *empty_pool;
    pool.network = &network.network;
    pool.never_reused = true;
    nv_error error;
    bool wired = nv_program_build(&folded->whole, plan, &pool, &error);
    for (uint32_t i = 0; i < folded->whole.pipes.count; i++) {
        nv_pipe *pipe = &folded->whole.pipes.items[i];
        if (pipe->connection != NV_NONE)
            folded->connections.items[pool.pooled.items[pipe->connection].handle].pipe = i;
        if (pipe->request_connection != NV_NONE) {
            nv_planned_connection *requests =
                &folded->connections.items[pool.pooled.items[pipe->request_connection].handle];
            requests->pipe = i;
            requests->carries_requests = true;
        }
        pipe->connection = pipe->request_connection = NV_NONE;
    }
    nv_connections_free(&pool);
    folded->whole.connections = &folded->no_network;
    folded->whole.error = NULL;
    if (wired)
        return folded;
    nv_folded_program_free(folded);
    return NULL;
}

void nv_folded_program_free(nv_folded_program *folded)
{
    if (!folded)
        return;
    nv_program_free(&folded->whole);
    nv_program_free(&folded->kept);
    free(folded->connections.items);
    free(folded->stand_ins);
    free(folded->originals.items);
    free(folded->first_place.items);
    free(folded->places.items);
    free(folded);
}

/* Adds the kept pipe of each of `ends` once, and returns how many that is. */
static uint32_t keep_ends(nv_folded_program *folded, const uint32_t *ends, uint32_t count,
                          const uint32_t *kept_pipes, bool *listed, nv_indices *kept_ends)
{
    uint32_t first = kept_ends->count;
    for (uint32_t i = 0; i < count; i++) {
        NV_PUSH(folded->places, kept_ends->count - first);
        if (!listed[kept_pipes[ends[i]]])
            NV_PUSH(*kept_ends, kept_pipes[ends[i]]);
        listed[kept_pipes[ends[i]]] = true;
    }
    NV_PUSH(folded->places, kept_ends->count - first);
    for (uint32_t i = first; i < kept_ends->count; i++)
        listed[kept_ends->items[i]] = false;
    return kept_ends->count - first;
}

void nv_folded_program_keep(nv_folded_program *folded, const uint32_t *block_twins, uint32_t *pipe_twins)
{
    const nv_program *whole = &folded->whole;
    nv_program *kept = &folded->kept;
    uint32_t *kept_blocks = folded->stand_ins = NV_NEW(uint32_t, whole->blocks.count);
    for (uint32_t i = 0; i < whole->blocks.count; i++) {
        if (block_twins[i] == i) {
            kept_blocks[i] = nv_program_add_block(kept, &whole->blocks.items[i]);
            NV_PUSH(folded->originals, i);
        }
    }
    for (uint32_t i = 0; i < whole->blocks.count; i++)
        kept_blocks[i] = block_twins[i] == NV_NONE ? NV_NONE : kept_blocks[block_twins[i]];
    uint32_t *kept_pipes = NV_NEW(uint32_t, whole->pipes.count);
    for (uint32_t i = 0; i < whole->pipes.count; i++) {
        if (pipe_twins[i] != i)
            continue;
        nv_pipe pipe = whole->pipes.items[i];
        pipe.from = kept_blocks[pipe.from];
        pipe.to = kept_blocks[pipe.to];
        kept_pipes[i] = kept->pipes.count;
        NV_PUSH(kept->pipes, pipe);
    }
    for (uint32_t i = 0; i < whole->pipes.count; i++)
        pipe_twins[i] = kept_pipes[pipe_twins[i]];
    free(kept_pipes);

    bool *listed = NV_NEW(bool, kept->pipes.count);
    nv_indices ends = {0};
    for (uint32_t i = 0; i < kept->blocks.count; i++) {
        nv_thread_block *block = &kept->blocks.items[i];
        const uint32_t *inputs = &whole->ends[block->first_end], *outputs = inputs + block->input_count;
        NV_PUSH(folded->first_place, folded->places.count);
        block->first_end = ends.count;
        block->input_count = keep_ends(folded, inputs, block->input_count, pipe_twins, listed, &ends);
        block->output_count = keep_ends(folded, outputs, block->output_count, pipe_twins, listed, &ends);
    }
    kept->ends = ends.items;
    free(listed);
}

nv_folded_program *nv_folded_program_wire_senders(nv_plan *plan, const nv_connections *empty_pool,
                                                  const nv_indices *senders)
{
    plan->senders = *senders;
    nv_folded_program *folded = nv_folded_program_wire(plan, empty_pool, 0);
    plan->senders = (nv_indices){0};
    if (!folded)
        return NULL;
    nv_program *whole = &folded->whole;
    uint32_t per_rank = whole->blocks.count / plan->collective.rank_count;
    uint32_t *block_twins = NV_NEW(uint32_t, whole->blocks.count);
    uint32_t *pipe_twins = NV_NEW(uint32_t, whole->pipes.count);
    for (uint32_t i = 0; i < whole->blocks.count; i++) {
        block_twins[i] = senders->items[i / per_rank % senders->count] * per_rank + i % per_rank;
        whole->blocks.items[i].input_count = 0;
    }
    for (uint32_t i = 0; i < whole->pipes.count; i++) {
        pipe_twins[i] = i;
        whole->pipes.items[i].to = block_twins[whole->pipes.items[i].to];
        whole->blocks.items[whole->pipes.items[i].to].input_count++;
    }
    nv_program_list_ends(whole);
    nv_folded_program_keep(folded, block_twins, pipe_twins);
    free(block_twins);
    free(pipe_twins);
    return folded;
}

bool nv_folded_program_open(const nv_folded_program *folded, nv_program *program)
{
    const nv_program *kept = &folded->kept;
    program->all_shards = folded->whole.all_shards;
    program->tier = folded->whole.tier;
    program->nic_bounces = folded->whole.nic_bounces;
    program->step_period = folded->whole.step_period;
    for (uint32_t i = 0; i < kept->blocks.count; i++)
        NV_PUSH(program->blocks, kept->blocks.items[i]);
    for (uint32_t i = 0; i < kept->pipes.count; i++)
        NV_PUSH(program->pipes, kept->pipes.items[i]);
    program->ends = nv_copy(kept->ends, 2 * (size_t)kept->pipes.count, sizeof *kept->ends);

    for (uint32_t i = 0; i < folded->connections.count; i++) {
        const nv_planned_connection *planned = &folded->connections.items[i];
        uint32_t made =
            nv_connections_acquire(program->connections, &planned->path, planned->engine, program->error);
        if (made == NV_NONE)
            return false;
        nv_pipe *pipe = &program->pipes.items[planned->pipe];
        uint32_t *first = planned->carries_requests ? &pipe->request_connection : &pipe->connection;
        program->connections->pooled.items[made].next = *first;
        *first = made;
    }
    return true;
}

bool nv_folded_program_step(const nv_folded_program *folded, uint32_t block, uint64_t loop, uint32_t index,
                            nv_step *step)
{
    const nv_program *whole = &folded->whole;
    const nv_thread_block *original = &whole->blocks.items[folded->originals.items[block]];
    if (!whole->plan->kernel->step(whole, original, loop, index, step))
        return false;
    const uint32_t *inputs = &folded->places.items[folded->first_place.items[block]];
    const uint32_t *outputs = inputs + original->input_count + 1;
    step->input_count = inputs[step->first_input + step->input_count] - inputs[step->first_input];
    step->first_input = inputs[step->first_input];
    step->output_count = outputs[step->first_output + step->output_count] - outputs[step->first_output];
    step->first_output = outputs[step->first_output];
    return true;
}
