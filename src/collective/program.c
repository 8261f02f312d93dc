/* Connects a kernel's thread blocks, and the arithmetic that kernels share for cutting data into steps. */
#include "collective/program.h"

#include "collective/nccl/corrections.h"

#include <math.h>

#include "collective/fold/folded_program.h"

enum {
    GRAIN_BYTES = 16 /* NCCL cuts data only at such boundaries */
};

uint32_t nv_program_add_block(nv_program *program, const nv_thread_block *block)
{
    NV_PUSH(program->blocks, *block);
    return program->blocks.count - 1;
}

nv_thread_block nv_program_gpu_block(const nv_program *program, uint32_t rank, double begin_share,
                                     double end_share)
{
    const nv_plan *plan = program->plan;
    return (nv_thread_block){
        .place = plan->collective.devices[rank],
        .rank = rank,
        .step_count = plan->slices,
        .shards = program->all_shards,
        .begin_share = begin_share,
        .end_share = end_share,
        .rate_gbs = (end_share - begin_share) * plan->channels * plan->channel_gbs,
    };
}

static uint32_t acquire(nv_program *program, const nv_path_request *path, nv_engine engine)
{
    uint32_t connection = program->failed
                              ? NV_NONE
                              : nv_connections_acquire(program->connections, path, engine, program->error);
    program->failed = connection == NV_NONE;
    return connection;
}

void nv_program_add_pipe(nv_program *program, uint32_t from, uint32_t to, const nv_pipe_spec *spec)
{
    const nv_communicator *group = program->plan->communicator;
    nv_path_request path = spec->path;
    path.sender = !group                                         ? NV_SENDER_COPY
                  : group->rank_count <= 2 * group->island_count ? NV_SENDER_NCCL_PAIR
                                                                 : NV_SENDER_NCCL;
    nv_pipe pipe = {
        .from = from,
        .to = to,
        .connection = acquire(program, &path, spec->engine),
        .request_connection = NV_NONE,
        .request_divisor = (uint16_t)spec->request_divisor,
        .staged = spec->kind == NV_PIPE_STAGED,
        .step_ps = spec->step_ps,
    };
    if (program->failed)
        return;
    program->tier = NV_MAX(program->tier, nv_connections_route(program->connections, pipe.connection)->tier);
    if (spec->request_divisor) {
        nv_path_request back = nv_path_between(path.to, path.from);
        back.sender = path.sender;
        pipe.request_connection = acquire(program, &back, NV_ENGINE_REQUEST);
        /* Requests are sent alongside their data, so the wait for the first one is added here. */
        if (!program->failed)
            pipe.step_ps += nv_connections_route(program->connections, pipe.request_connection)->latency_ps;
    }
    NV_PUSH(program->pipes, pipe);
    program->blocks.items[from].output_count++;
    program->blocks.items[from].stages |= pipe.staged;
    program->blocks.items[to].input_count++;
}

void nv_program_add_local_pipe(nv_program *program, uint32_t from, uint32_t to, int64_t delay_ps)
{
    NV_PUSH(program->pipes, (nv_pipe){.from = from,
                                      .to = to,
                                      .connection = NV_NONE,
                                      .request_connection = NV_NONE,
                                      .staged = true,
                                      .step_ps = delay_ps});
    program->blocks.items[from].output_count++;
    program->blocks.items[from].stages = true;
    program->blocks.items[to].input_count++;
}

void nv_program_join(nv_program *program, uint32_t from, uint32_t to, nv_path_request path)
{
    const nv_plan *plan = program->plan;
    const nv_thread_block *sender = &program->blocks.items[from];
    const nv_thread_block *receiver = &program->blocks.items[to];
    const nv_paths *paths = program->connections->paths;
    bool simple = plan->collective.proto == NV_PROTO_SIMPLE;

    nv_pipe_spec spec = {
        .path = path, .kind = NV_PIPE_STORES, .engine = NV_ENGINE_SM, .step_ps = plan->step_ps};
    spec.path.from = sender->place;
    spec.path.to = receiver->place;
    bool proxied = receiver->rank == NV_NONE ||
                   plan->communicator->islands[sender->rank] != plan->communicator->islands[receiver->rank];
    if (proxied) {
        spec.kind = NV_PIPE_STAGED;
        spec.engine = NV_ENGINE_COPY;
        spec.step_ps += nv_plan_proxy_delay_ps(plan);
    } else if (simple && plan->nccl->use_reads && !path.host_only &&
               nv_nvlink_domain(paths, sender->place) == nv_nvlink_domain(paths, receiver->place)) {
        spec.request_divisor = (uint32_t)(plan->nccl->reads_per_request + 0.5);
    }
    nv_program_add_pipe(program, from, to, &spec);
    if (!proxied || program->failed)
        return;
    nv_pipe *pipe = &program->pipes.items[program->pipes.count - 1];
    double channels = (sender->end_share - sender->begin_share) * plan->channels;
    program->blocks.items[from].fence_ps = plan->fence_ps;
    pipe->proxied = true;
    pipe->proxy_ps = (float)(channels * (double)plan->proxy_ps);
    pipe->proxy_gbs = (float)plan->proxy_gbs;
}

void nv_program_wire_rings(nv_program *program, void (*wire_ring)(nv_program *program, const nv_ring *ring,
                                                                  double begin_share, double end_share))
{
    const nv_communicator *group = program->plan->communicator;
    uint32_t channels = program->plan->channels;
    for (uint32_t order = 0; order < nv_communicator_orders(group, channels); order++)
        wire_ring(program, &group->rings.orders.items[order],
                  nv_communicator_share_before(group, channels, order),
                  nv_communicator_share_before(group, channels, order + 1));
}

void nv_program_share_proxies(nv_program *program)
{
    const nv_thread_block *blocks = program->blocks.items;
    uint32_t *counts = NV_NEW(uint32_t, program->plan->collective.rank_count);
    for (uint32_t i = 0; i < program->pipes.count; i++)
        if (program->pipes.items[i].proxied)
            counts[blocks[program->pipes.items[i].from].rank]++;
    /* In a single loop, the pipes that lead up are done before those that lead down begin. */
    uint32_t phases = nv_plan_loops(program->plan) == 1 ? 2 : 1;
    for (uint32_t i = 0; i < program->pipes.count; i++) {
        nv_pipe *pipe = &program->pipes.items[i];
        float sharers = pipe->proxied ? (float)nv_divide_up(counts[blocks[pipe->from].rank], phases) : 1;
        pipe->proxy_ps *= sharers;
        pipe->proxy_gbs /= sharers;
    }
    free(counts);
}

static void slow_bouncing_pipes(nv_program *program)
{
    const nv_plan *plan = program->plan;
    if (!plan->communicator || !plan->communicator->nic_bounces)
        return;
    double all_gbs = nv_corrected_bounce_gbs(plan, nv_paths_topology(program->connections->paths));
    for (uint32_t i = 0; i < program->pipes.count; i++) {
        nv_pipe *pipe = &program->pipes.items[i];
        const nv_thread_block *sender = &program->blocks.items[pipe->from];
        float own_gbs = (float)((sender->end_share - sender->begin_share) * all_gbs);
        if (pipe->proxied && own_gbs < pipe->proxy_gbs) {
            pipe->proxy_gbs = own_gbs;
            program->nic_bounces = true;
        }
    }
}

void nv_program_list_ends(nv_program *program)
{
    uint32_t *next_input = NV_NEW(uint32_t, program->blocks.count);
    uint32_t *next_output = NV_NEW(uint32_t, program->blocks.count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < program->blocks.count; i++) {
        nv_thread_block *block = &program->blocks.items[i];
        block->first_end = count;
        next_input[i] = count;
        next_output[i] = count + block->input_count;
        count += block->input_count + block->output_count;
    }
    free(program->ends);
    program->ends = NV_NEW(uint32_t, count);
    for (uint32_t i = 0; i < program->pipes.count; i++) {
        program->ends[next_input[program->pipes.items[i].to]++] = i;
        program->ends[next_output[program->pipes.items[i].from]++] = i;
    }
    free(next_input);
    free(next_output);
}

bool nv_program_build(nv_program *program, const nv_plan *plan, nv_connections *connections, nv_error *error)
{
    *program = (nv_program){.plan = plan, .connections = connections, .error = error};
    if (plan->folded)
        return nv_folded_program_open(plan->folded, program);
    if (plan->rotates && plan->senders.count == 0 && !nv_plan_check_all_pairs(plan, error))
        return false;
    for (uint32_t shard = 0; shard < plan->shard_count; shard++)
        program->all_shards = nv_shards_with(program->all_shards, nv_shard(shard));
    if (plan->shard_bytes > 0)
        plan->kernel->wire(program);
    slow_bouncing_pipes(program);
    nv_program_list_ends(program);
    return !program->failed;
}

void nv_program_free(nv_program *program)
{
    /* Last first, so that the next program like this one gets each connection for the same pipe. */
    for (uint32_t i = program->pipes.count; i-- > 0;) {
        const nv_pipe *pipe = &program->pipes.items[i];
        nv_connections_release(program->connections, pipe->connection);
        nv_connections_release(program->connections, pipe->request_connection);
    }
    free(program->blocks.items);
    free(program->pipes.items);
    free(program->ends);
}

static uint64_t cut_at(uint64_t length_bytes, double share)
{
    if (share >= 1)
        return length_bytes;
    int64_t grains = (int64_t)((double)(int64_t)length_bytes * share * (1.0 / GRAIN_BYTES) + 0.5);
    return NV_MIN((uint64_t)grains * GRAIN_BYTES, length_bytes);
}

void nv_step_take_share(nv_step *step, const nv_plan *plan, const nv_thread_block *block, uint64_t loop)
{
    uint64_t length_bytes = NV_MIN(plan->loop_bytes, plan->shard_bytes - loop * plan->loop_bytes);
    step->begin = cut_at(length_bytes, block->begin_share);
    step->end = cut_at(length_bytes, block->end_share);
}

void nv_step_take_part(nv_step *step, uint32_t part, uint32_t count)
{
    if (count == 1)
        return;
    uint64_t begin = step->begin;
    uint64_t end = step->end;
    uint64_t grains = nv_divide_up(end - begin, GRAIN_BYTES);
    step->begin = NV_MIN(end, begin + grains * part / count * GRAIN_BYTES);
    step->end = NV_MIN(end, begin + grains * (part + 1) / count * GRAIN_BYTES);
}

void nv_step_pay_copy(nv_step *step, const nv_thread_block *block)
{
    if (step->output_count > 0)
        step->pause_ps = block->fence_ps;
    if (step->output_count == 0 || block->stages)
        step->busy_ps = nv_transfer_ps((double)nv_step_bytes(step), block->rate_gbs);
}

bool nv_relay_step(const nv_program *program, const nv_thread_block *block, uint64_t loop, uint32_t index,
                   nv_step *step)
{
    step->input_count = block->input_count;
    step->output_count = block->output_count;
    step->actions = block->actions;
    step->shards = block->shards;
    nv_step_take_share(step, program->plan, block, loop);
    nv_step_take_part(step, index, block->step_count);
    if (block->rate_gbs > 0)
        nv_step_pay_copy(step, block);
    return step->begin < step->end;
}
