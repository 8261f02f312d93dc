/* The thread blocks of a running collective, as state machines that the network's notices drive. */
#include "collective/execution_state.h"
#include "collective/fold/folded_program.h"

#include <assert.h>

/* Below the caller's bits, a tag is one of these and a 32-bit index. */
typedef enum {
    TAG_LAUNCH,  /* of a rank, or of all */
    TAG_BLOCK,   /* its own work is done */
    TAG_MESSAGE, /* it has been sent or delivered, or its step delay has passed */
} tag_kind;

static uint64_t make_tag(const nv_execution *execution, tag_kind kind, uint32_t index)
{
    return execution->config.tag | (uint64_t)kind << 32 | index;
}

static void set_timer(nv_execution *execution, int64_t delay_ps, tag_kind kind, uint32_t index)
{
    execution->notices_due++;
    execution->network->ops->set_timer(execution->network, delay_ps, make_tag(execution, kind, index));
}

static const uint32_t *inputs_of(const nv_execution *execution, uint32_t id)
{
    const nv_thread_block *block = &execution->program.blocks.items[id];
    return &execution->program.ends[block->first_end + execution->blocks[id].step.first_input];
}

/* The share of its normal rate at which a thread block runs. */
static double speed_of(const nv_execution *execution, uint32_t id)
{
    const double *speeds = execution->config.connections->gpu_speeds;
    const nv_thread_block *block = &execution->program.blocks.items[id];
    return speeds && block->rank != NV_NONE ? speeds[block->place] : 1;
}

static uint32_t enqueue_message(nv_execution *execution, const nv_pipe_message *made)
{
    uint32_t id = NV_POOL_ADD(execution->messages, *made);
    nv_pipe_state *pipe = &execution->pipes[made->pipe];
    if (pipe->first == NV_NONE)
        pipe->first = id;
    else
        execution->messages.items[pipe->last].next = id;
    pipe->last = id;
    pipe->in_use++;
    return id;
}

/* The top rate at which a message leaves, in bytes with their flags; 0 for none. */
static double pace_gbs(const nv_execution *execution, const nv_pipe *pipe, uint64_t size_bytes)
{
    if (pipe->proxy_gbs > 0)
        return (double)size_bytes / ((double)pipe->proxy_ps / NV_NS + (double)size_bytes / pipe->proxy_gbs);
    double data_share = nv_proto_data_share(execution->config.plan->collective.proto);
    return pipe->staged ? 0
                        : execution->program.blocks.items[pipe->from].rate_gbs *
                              speed_of(execution, pipe->from) / data_share;
}

/* Extends a path to the present, by at most `length_ps`. */
static void add_wait(const nv_execution *execution, nv_critical_path *path, nv_wait wait, int64_t length_ps)
{
    nv_critical_path_add(path, wait, length_ps, execution->now_ps - execution->origin_ps);
}

/* The path through a message that has just been sent or, with NV_NOTICE_DELIVERED, has arrived. */
static nv_critical_path path_through(const nv_execution *execution, const nv_pipe_message *message,
                                     nv_notice notice)
{
    const nv_pipe *pipe = &execution->program.pipes.items[message->pipe];
    const nv_pooled_route *route = nv_connections_route(execution->config.connections, pipe->connection);
    double rate_gbs = pace_gbs(execution, pipe, message->size_bytes);
    int64_t sending_ps = nv_transfer_ps((double)message->size_bytes, route->rate_gbs);
    nv_critical_path path = message->path;
    if (notice == NV_NOTICE_DELIVERED)
        add_wait(execution, &path, NV_WAIT_FLIGHT, route->latency_ps);
    add_wait(execution, &path, NV_WAIT_SENDING, sending_ps);
    if (rate_gbs > 0)
        add_wait(execution, &path, NV_WAIT_WORK,
                 nv_transfer_ps((double)message->size_bytes, rate_gbs) - sending_ps);
    add_wait(execution, &path, NV_WAIT_WORK, (int64_t)message->proxy_wait_ps);
    add_wait(execution, &path, NV_WAIT_QUEUED, NV_NEVER);
    return path;
}

/* For the critical path alone: how long a new message waits for a host thread that is slower than the links.
 */
static float book_proxy(nv_execution *execution, const nv_pipe_message *message)
{
    const nv_pipe *pipe = &execution->program.pipes.items[message->pipe];
    double rate_gbs = pace_gbs(execution, pipe, message->size_bytes);
    if (rate_gbs == 0 ||
        rate_gbs >= nv_connections_route(execution->config.connections, pipe->connection)->rate_gbs)
        return 0;
    int64_t *free_ps = &execution->pipes[message->pipe].proxy_free_ps;
    int64_t now_ps = execution->now_ps - execution->origin_ps, start_ps = NV_MAX(*free_ps, now_ps);
    *free_ps = start_ps + nv_transfer_ps((double)message->size_bytes, rate_gbs);
    return (float)(start_ps - now_ps);
}

/* Sends on a connection and on those listed after it, and returns how many they are. */
static uint32_t send_copies(nv_execution *execution, uint32_t connection, const nv_message *message)
{
    const nv_pooled_connection *pooled = execution->config.connections->pooled.items;
    uint32_t count = 0;
    for (; connection != NV_NONE; connection = pooled[connection].next, count++)
        execution->network->ops->send(execution->network, pooled[connection].handle, message);
    execution->notices_due += (uint64_t)count * (message->tell_sent ? 2 : 1);
    return count;
}

/* Returns the copies of the data that it sent. */
static uint32_t send_output(nv_execution *execution, uint32_t pipe_id)
{
    const nv_pipe *pipe = &execution->program.pipes.items[pipe_id];
    const nv_block_state *sender = &execution->blocks[pipe->from];
    const nv_step *step = &sender->step;
    nv_pipe_message made = {sender->checksum, sender->path, 0, pipe_id, NV_NONE, 0, 0};
    nv_shards shards = step->shards;
    if (step->actions & NV_STEP_SPLIT) {
        shards = execution->program.blocks.items[pipe->to].owned;
        made.checksum = nv_checksum_split(step, &sender->checksum, shards);
    }

    made.size_bytes = nv_proto_wire_bytes(execution->config.plan->collective.proto,
                                          shards.count * (step->end - step->begin));
    if (pipe->proxied) {
        made.size_bytes += (uint64_t)((double)made.size_bytes * execution->config.plan->nccl->net_overhead);
        made.proxy_wait_ps = book_proxy(execution, &made);
    }
    uint32_t id = enqueue_message(execution, &made);
    if (pipe->connection == NV_NONE) {
        set_timer(execution, pipe->step_ps, TAG_MESSAGE, id);
        return 0;
    }
    nv_message message = {
        .size_bytes = made.size_bytes,
        .rate_gbs = pace_gbs(execution, pipe, made.size_bytes),
        .tag = make_tag(execution, TAG_MESSAGE, id),
        .tell_sent = !pipe->staged,
    };
    uint32_t copies = send_copies(execution, pipe->connection, &message), requests = 0;
    if (pipe->request_divisor) {
        message.size_bytes = nv_divide_up(message.size_bytes, pipe->request_divisor);
        message.tell_sent = false;
        requests = send_copies(execution, pipe->request_connection, &message);
    }
    execution->messages.items[id].undelivered = copies + requests;
    return copies;
}

/* Sends to the step's staged outputs, or to its others, and returns how many messages that makes. */
static uint32_t send_outputs(nv_execution *execution, uint32_t id, bool staged)
{
    const uint32_t *outputs = nv_step_outputs(execution, id);
    uint32_t count = 0;
    for (uint32_t i = 0; i < execution->blocks[id].step.output_count; i++) {
        if (execution->program.pipes.items[outputs[i]].staged == staged)
            count += send_output(execution, outputs[i]);
    }
    return count;
}

/* Notes the first pipe that holds the thread block's step up, if any does. */
static bool step_is_ready(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    uint32_t input_count = state->step.input_count;
    for (; state->ready < input_count; state->ready++) {
        state->awaited = inputs_of(execution, id)[state->ready];
        if (execution->pipes[state->awaited].usable == 0)
            return false;
    }
    for (; state->ready < input_count + state->step.output_count; state->ready++) {
        state->awaited = nv_step_outputs(execution, id)[state->ready - input_count];
        if (execution->pipes[state->awaited].in_use == execution->config.plan->slots)
            return false;
    }
    state->awaited = NV_NONE;
    return true;
}

static void read_inputs(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    uint32_t rank = execution->program.blocks.items[id].rank;
    const uint32_t *inputs = inputs_of(execution, id);
    state->checksum = nv_checksum_open(&state->step, rank);
    for (uint32_t i = 0; i < state->step.input_count; i++) {
        nv_pipe_state *pipe = &execution->pipes[inputs[i]];
        uint32_t taken = pipe->first;
        nv_pipe_message *input = &execution->messages.items[taken];
        nv_checker_read(&execution->checker, &state->step, &state->checksum, &input->checksum);
        pipe->first = input->next;
        pipe->usable--;
        NV_POOL_RELEASE(execution->messages, taken);
    }
    nv_checker_close(&execution->checker, &state->step, rank, &state->checksum);
}

static void note_needed(nv_execution *execution, uint32_t id)
{
    const uint32_t *outputs = nv_step_outputs(execution, id);
    for (uint32_t i = 0; i <= execution->blocks[id].step.output_count; i++) {
        uint32_t block = i == 0 ? id : execution->program.pipes.items[outputs[i - 1]].to;
        execution->stays[block].needed_ps = NV_MIN(execution->stays[block].needed_ps, execution->now_ps);
    }
}

static void begin_step(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    if (execution->stays && state->loop == 0)
        note_needed(execution, id);
    read_inputs(execution, id);
    state->start_ps = execution->now_ps;
    if (speed_of(execution, id) < 1)
        state->step.busy_ps = nv_round_ps((double)state->step.busy_ps / speed_of(execution, id));
    state->unsent += send_outputs(execution, id, false);
    state->flushing = state->unsent > 0 && !state->step.posted;
    state->timer_wait =
        state->step.actions == 0 && state->step.input_count == 0 ? NV_WAIT_DELAY : NV_WAIT_WORK;
    if (state->timer_wait == NV_WAIT_WORK)
        state->work_ps += state->step.busy_ps;
    execution->work_ps = NV_MAX(execution->work_ps, state->work_ps);
    /* Even a step that takes no time ends in an event of its own, so that no thread block runs inside
     * another. */
    state->working = state->step.busy_ps > 0 || !state->flushing;
    if (state->working)
        set_timer(execution, state->step.busy_ps, TAG_BLOCK, id);
}

static void pass_step(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    bool loop_ended = ++state->index == execution->program.blocks.items[id].step_count;
    if (loop_ended) {
        state->index = 0;
        state->loop++;
    }
    if (loop_ended || execution->skips_steps) {
        nv_steady_state_advance(&execution->steady, id);
        state->advanced_ps = execution->now_ps;
    }
}

/* A thread block's entry in `ranks`. */
static uint32_t owner_of(const nv_execution *execution, uint32_t id)
{
    return NV_MIN(execution->program.blocks.items[id].rank, execution->config.plan->collective.rank_count);
}

/* One of a rank's thread blocks has finished, or its launch has. */
static void count_finished(nv_execution *execution, uint32_t rank)
{
    if (--execution->ranks[rank].unfinished > 0)
        return;
    execution->unfinished--;
    if (rank < execution->config.plan->collective.rank_count)
        execution->left = rank;
}

static void finish_block(nv_execution *execution, uint32_t id)
{
    if (execution->stays)
        execution->stays[id].left_ps = execution->now_ps;
    count_finished(execution, owner_of(execution, id));
}

/* Finds the thread block's next step that has something to do, and begins it if it can. */
static void start_next_step(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    const nv_thread_block *block = &execution->program.blocks.items[id];
    const nv_plan *plan = execution->config.plan;
    for (; state->loop < execution->loop_count; pass_step(execution, id)) {
        state->step = (nv_step){0};
        if (plan->folded
                ? nv_folded_program_step(plan->folded, id, state->loop, state->index, &state->step)
                : plan->kernel->step(&execution->program, block, state->loop, state->index, &state->step)) {
            state->ready = 0;
            if (step_is_ready(execution, id))
                begin_step(execution, id);
            return;
        }
    }
    if (state->unsent == 0)
        finish_block(execution, id);
}

static void launch_block(nv_execution *execution, uint32_t id)
{
    add_wait(execution, &execution->blocks[id].path, NV_WAIT_DELAY, NV_NEVER);
    start_next_step(execution, id);
}

static void launch_rank(nv_execution *execution, uint32_t rank)
{
    for (uint32_t id = execution->ranks[rank].first_block; id != NV_NONE;
         id = execution->blocks[id].next_of_rank)
        launch_block(execution, id);
    count_finished(execution, rank);
}

static void launch_all(nv_execution *execution)
{
    for (uint32_t id = 0; id < execution->program.blocks.count; id++)
        launch_block(execution, id);
    for (uint32_t rank = 0; rank <= execution->config.plan->collective.rank_count; rank++)
        count_finished(execution, rank);
}

static void wake(nv_execution *execution, uint32_t id, uint32_t pipe, const nv_critical_path *path)
{
    if (execution->blocks[id].awaited != pipe || !step_is_ready(execution, id))
        return;
    execution->blocks[id].path = *path;
    begin_step(execution, id);
}

static void end_step(nv_execution *execution, uint32_t id)
{
    const nv_block_state *state = &execution->blocks[id];
    const nv_thread_block *block = &execution->program.blocks.items[id];
    if (block->stages)
        send_outputs(execution, id, true);
    const uint32_t *inputs = inputs_of(execution, id);
    for (uint32_t i = 0; i < state->step.input_count; i++) {
        execution->pipes[inputs[i]].in_use--;
        wake(execution, execution->program.pipes.items[inputs[i]].from, inputs[i], &state->path);
    }
    if (nv_timeline_has_room(execution->config.timeline) && block->rank != NV_NONE) {
        nv_slice slice = {.job = execution->config.job,
                          .operation = execution->config.operation,
                          .device = block->place,
                          .start_ps = state->start_ps,
                          .end_ps = execution->now_ps};
        nv_timeline_add(execution->config.timeline, slice, &state->step);
    }
    execution->path = state->path;
    pass_step(execution, id);
    start_next_step(execution, id);
}

static void pause_or_end_step(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    int64_t pause_ps = state->step.pause_ps;
    if (pause_ps == 0) {
        end_step(execution, id);
        return;
    }
    state->step.pause_ps = 0;
    state->timer_wait = NV_WAIT_DELAY;
    state->working = true;
    set_timer(execution, pause_ps, TAG_BLOCK, id);
}

static void notice_work_done(nv_execution *execution, uint32_t id)
{
    nv_block_state *state = &execution->blocks[id];
    state->working = false;
    add_wait(execution, &state->path, state->timer_wait, NV_NEVER);
    if (!state->flushing)
        pause_or_end_step(execution, id);
}

static void notice_sent(nv_execution *execution, uint32_t id, const nv_pipe_message *message)
{
    nv_block_state *state = &execution->blocks[id];
    if (--state->unsent == 0 && state->loop == execution->loop_count) { /* its last steps were posted */
        execution->path = path_through(execution, message, NV_NOTICE_SENT);
        finish_block(execution, id);
    }
    if (state->unsent > 0 || !state->flushing)
        return;
    state->flushing = false;
    if (state->working)
        return;
    state->path = path_through(execution, message, NV_NOTICE_SENT);
    pause_or_end_step(execution, id);
}

static void notice_message(nv_execution *execution, nv_notice notice, uint32_t id)
{
    nv_pipe_message *noticed = &execution->messages.items[id];
    const nv_pipe *pipe = &execution->program.pipes.items[noticed->pipe];
    if (notice == NV_NOTICE_SENT) {
        notice_sent(execution, pipe->from, noticed);
        return;
    }
    if (notice == NV_NOTICE_DELIVERED && --noticed->undelivered > 0)
        return;
    if (notice == NV_NOTICE_DELIVERED)
        noticed->path = path_through(execution, noticed, notice);
    if (notice == NV_NOTICE_DELIVERED && pipe->step_ps > 0) {
        set_timer(execution, pipe->step_ps, TAG_MESSAGE, id);
    } else {
        execution->pipes[noticed->pipe].usable++;
        add_wait(execution, &noticed->path, NV_WAIT_DELAY, NV_NEVER);
        wake(execution, pipe->to, noticed->pipe, &noticed->path);
    }
}

uint32_t nv_execution_notify(nv_execution *execution, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    execution->notices_due--;
    execution->now_ps = now_ps;
    execution->left = NV_NONE;
    tag_kind kind = (tag_kind)((tag - execution->config.tag) >> 32);
    uint32_t index = (uint32_t)tag;
    if (execution->origin_ps == NV_NEVER) /* the first notice ends the first launch */
        execution->origin_ps = now_ps - execution->config.plan->setup_ps;
    if (kind == TAG_MESSAGE)
        notice_message(execution, notice, index);
    else if (kind == TAG_BLOCK)
        notice_work_done(execution, index);
    else if (index == NV_NONE)
        launch_all(execution);
    else
        launch_rank(execution, index);
    return execution->left;
}

bool nv_execution_finished(const nv_execution *execution)
{
    return execution->unfinished == 0;
}

void nv_execution_join(nv_execution *execution, uint32_t rank)
{
    uint32_t switches = execution->config.plan->collective.rank_count;
    if (rank != NV_NONE) {
        assert(rank < switches && !execution->ranks[rank].joined);
        execution->ranks[rank].joined = true;
        /* A switch only answers the ranks, so it is ready from the first. */
        if (!execution->ranks[switches].joined)
            launch_rank(execution, switches);
        execution->ranks[switches].joined = true;
    }
    set_timer(execution, execution->config.plan->setup_ps, TAG_LAUNCH, rank);
}

nv_execution *nv_execution_create(const nv_execution_config *config, nv_error *error)
{
    nv_execution *execution = NV_NEW(nv_execution, 1);
    execution->config = *config;
    if (config->plan->folded) /* a block stands for ranks with different data */
        execution->config.check = NV_CHECK_OFF;
    execution->network = config->connections->network;
    execution->origin_ps = NV_NEVER;
    if (!nv_program_build(&execution->program, config->plan, config->connections, error)) {
        nv_execution_free(execution);
        return NULL;
    }
    const nv_program *program = &execution->program;
    execution->blocks = NV_NEW(nv_block_state, program->blocks.count);
    execution->unfinished = config->plan->collective.rank_count + 1;
    execution->ranks = NV_NEW(nv_rank_state, execution->unfinished);
    for (uint32_t rank = 0; rank < execution->unfinished; rank++)
        execution->ranks[rank] = (nv_rank_state){.first_block = NV_NONE, .unfinished = 1};
    for (uint32_t id = program->blocks.count; id-- > 0;) {
        nv_rank_state *owner = &execution->ranks[owner_of(execution, id)];
        execution->blocks[id] = (nv_block_state){.next_of_rank = owner->first_block, .awaited = NV_NONE};
        owner->first_block = id;
        owner->unfinished++;
    }
    execution->pipes = NV_NEW(nv_pipe_state, program->pipes.count);
    for (uint32_t i = 0; i < program->pipes.count; i++)
        execution->pipes[i].first = NV_NONE;
    if (config->plan->pipelined)
        execution->stays = nv_stays_create(program->blocks.count);
    execution->loop_count = nv_plan_loops(config->plan);
    execution->checker.outputs = NV_NEW(uint64_t, config->plan->collective.rank_count);
    nv_execution_open_windows(execution);
    return execution;
}

void nv_execution_free(nv_execution *execution)
{
    if (!execution)
        return;
    nv_program_free(&execution->program);
    nv_steady_state_free(&execution->steady);
    free(execution->blocks);
    free(execution->pipes);
    free(execution->ranks);
    free(execution->stays);
    free(execution->pipelines.items);
    NV_POOL_FREE(execution->messages);
    free(execution->checker.outputs);
    free(execution);
}

void nv_execution_report(const nv_execution *execution, nv_outcome *outcome)
{
    outcome->tier = execution->program.tier;
    outcome->nic_bounces = execution->program.nic_bounces;
    if (execution->stays)
        outcome->overlap_ps =
            NV_MAX(0, outcome->end_ps - outcome->start_ps - execution->config.plan->setup_ps -
                          nv_longest_stay_ps(&execution->program, execution->stays));
    outcome->critical_path = execution->path;
    /* A collective with no data takes no step. */
    if (nv_critical_path_ps(&execution->path) == 0)
        outcome->critical_path.waits_ps[NV_WAIT_DELAY] = execution->config.plan->setup_ps;
    for (nv_wait wait = 0; wait < NV_WAIT_COUNT; wait++)
        outcome->critical_path.waits_ps[wait] += execution->skipped_path.waits_ps[wait];
    outcome->work_ps = execution->work_ps + execution->skipped_work_ps;
    bool checked = execution->config.check != NV_CHECK_OFF &&
                   !(execution->skips_steps && execution->skipped) && !execution->skipped_unevenly;
    outcome->wrong = checked ? (int64_t)nv_checker_count_wrong(&execution->checker, &execution->program,
                                                               execution->skipped)
                             : -1;
}
