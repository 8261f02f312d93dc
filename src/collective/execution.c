#include "collective/execution.h"

#include "collective/ledger.h"
#include "collective/steady_state.h"

#include <inttypes.h>

enum {
    /* A ring with more steps than this in a loop skips steps, not loops, and so goes unchecked. */
    LONG_LOOP_STEPS = 1 << 20,
    STEP_WINDOW_PERIODS = 16,
};

/* A tag is an operation, one of these, and a 32-bit index. */
typedef enum {
    TAG_LAUNCH,
    TAG_WORKER, /* its own work is done */
    TAG_PARCEL, /* it has been sent or delivered, or its step delay has passed */
} tag_kind;

/* A message, from its sending until its receiver has used it. */
typedef struct {
    nv_cargo cargo;
    int64_t latency_ps; /* the delays on the chain of steps that led to it */
    uint32_t pipe;
    uint32_t next;        /* in its pipe, or among the free ones */
    uint32_t undelivered; /* its data, and its requests if it has any */
} parcel;

typedef struct {
    uint32_t first, last; /* parcels, oldest first */
    uint16_t in_use;      /* slots */
    uint16_t usable;      /* parcels that the receiver may take */
} pipe_state;

typedef struct {
    nv_step step;
    nv_cargo cargo;
    uint64_t loop;
    uint32_t index;
    uint32_t awaited; /* the pipe that its step waits for, or NV_NONE */
    uint32_t ready;   /* the step's pipes that are known to be ready, inputs first */
    uint32_t unsent;  /* its messages that have not left yet */
    bool draining;    /* its step waits for them */
    bool working;     /* its step waits for its own work */
    int64_t start_ps;
    int64_t latency_ps;
    int64_t work_ps; /* the least time of its steps so far, pauses apart */
} worker_state;

struct nv_execution {
    nv_execution_config config;
    nv_network *network;
    nv_program program;
    worker_state *workers;
    pipe_state *pipes;
    NV_ARRAY(parcel) parcels;
    uint32_t free_parcel;
    uint32_t unfinished; /* workers */
    uint64_t loop_count;
    int64_t now_ps;
    int64_t latency_ps; /* of the worker that last took a step */

    nv_ledger ledger;
    nv_rhythm rhythm;
    bool skips_steps;
    uint64_t skipped; /* loops, or steps */
    int64_t marked_latency_ps, skipped_latency_ps;
    int64_t work_ps, marked_work_ps, skipped_work_ps; /* of the busiest worker */
};

static uint64_t make_tag(const nv_execution *execution, tag_kind kind, uint32_t index)
{
    return (uint64_t)execution->config.operation << NV_TAG_OPERATION_SHIFT | (uint64_t)kind << 32 | index;
}

static const uint32_t *inputs_of(const nv_execution *execution, uint32_t id)
{
    const nv_thread_block *worker = &execution->program.workers.items[id];
    return &execution->program.ends[worker->first_end + execution->workers[id].step.first_input];
}

static const uint32_t *outputs_of(const nv_execution *execution, uint32_t id)
{
    const nv_thread_block *worker = &execution->program.workers.items[id];
    return &execution->program
                .ends[worker->first_end + worker->input_count + execution->workers[id].step.first_output];
}

static uint32_t enqueue_parcel(nv_execution *execution, const parcel *made)
{
    uint32_t id = execution->free_parcel;
    if (id == NV_NONE) {
        id = execution->parcels.count;
        NV_PUSH(execution->parcels, *made);
    } else {
        execution->free_parcel = execution->parcels.items[id].next;
        execution->parcels.items[id] = *made;
    }
    pipe_state *pipe = &execution->pipes[made->pipe];
    if (pipe->first == NV_NONE)
        pipe->first = id;
    else
        execution->parcels.items[pipe->last].next = id;
    pipe->last = id;
    pipe->in_use++;
    return id;
}

static void send_output(nv_execution *execution, uint32_t pipe_id)
{
    const nv_pipe *pipe = &execution->program.pipes.items[pipe_id];
    const worker_state *sender = &execution->workers[pipe->from];
    const nv_step *step = &sender->step;
    parcel made = {sender->cargo, sender->latency_ps + pipe->step_ps, pipe_id, NV_NONE,
                   pipe->request_divisor ? 2 : 1};
    nv_blocks blocks = step->blocks;
    if (step->actions & NV_STEP_SPLIT) {
        blocks = execution->program.workers.items[pipe->to].share;
        made.cargo = nv_ledger_split(step, &sender->cargo, blocks);
    }

    nv_proto proto = execution->config.plan->collective.proto;
    const nv_loan *loans = execution->config.connections->loans.items;
    nv_message message = {
        .size_bytes = nv_proto_wire_bytes(proto, blocks.count * (step->end - step->begin)),
        .rate_gbs = pipe->staged
                        ? 0
                        : execution->program.workers.items[pipe->from].rate_gbs / nv_proto_data_share(proto),
        .tag = make_tag(execution, TAG_PARCEL, enqueue_parcel(execution, &made)),
        .tell_sent = !pipe->staged,
    };
    execution->network->ops->send(execution->network, loans[pipe->loan].connection, &message);
    if (pipe->request_divisor) {
        message.size_bytes = nv_divide_up(message.size_bytes, pipe->request_divisor);
        message.tell_sent = false;
        execution->network->ops->send(execution->network, loans[pipe->request_loan].connection, &message);
    }
}

/* Returns how many. */
static uint32_t send_outputs(nv_execution *execution, uint32_t id, bool staged)
{
    const uint32_t *outputs = outputs_of(execution, id);
    uint32_t count = 0;
    for (uint32_t i = 0; i < execution->workers[id].step.output_count; i++) {
        if (execution->program.pipes.items[outputs[i]].staged == staged) {
            send_output(execution, outputs[i]);
            count++;
        }
    }
    return count;
}

/* Notes the first pipe that holds the worker's step up, if any does. */
static bool step_is_ready(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    uint32_t input_count = state->step.input_count;
    for (; state->ready < input_count; state->ready++) {
        state->awaited = inputs_of(execution, id)[state->ready];
        if (execution->pipes[state->awaited].usable == 0)
            return false;
    }
    for (; state->ready < input_count + state->step.output_count; state->ready++) {
        state->awaited = outputs_of(execution, id)[state->ready - input_count];
        if (execution->pipes[state->awaited].in_use == execution->config.plan->slots)
            return false;
    }
    state->awaited = NV_NONE;
    return true;
}

static void read_inputs(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    uint32_t rank = execution->program.workers.items[id].rank;
    const uint32_t *inputs = inputs_of(execution, id);
    state->cargo = nv_ledger_open(&state->step, rank);
    for (uint32_t i = 0; i < state->step.input_count; i++) {
        pipe_state *pipe = &execution->pipes[inputs[i]];
        uint32_t taken = pipe->first;
        parcel *input = &execution->parcels.items[taken];
        nv_ledger_read(&execution->ledger, &state->step, &state->cargo, &input->cargo);
        pipe->first = input->next;
        pipe->usable--;
        input->next = execution->free_parcel;
        execution->free_parcel = taken;
    }
    nv_ledger_close(&execution->ledger, &state->step, rank, &state->cargo);
}

static void begin_step(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    read_inputs(execution, id);
    state->start_ps = execution->now_ps;
    state->unsent += send_outputs(execution, id, false);
    state->draining = state->unsent > 0 && !state->step.posted;
    if (state->step.actions == 0 && state->step.input_count == 0)
        state->latency_ps += state->step.busy_ps;
    else
        state->work_ps += state->step.busy_ps;
    execution->work_ps = NV_MAX(execution->work_ps, state->work_ps);
    /* Even a step that takes no time ends in an event of its own, so that no worker runs inside another. */
    state->working = state->step.busy_ps > 0 || !state->draining;
    if (state->working)
        execution->network->ops->set_timer(execution->network, state->step.busy_ps,
                                           make_tag(execution, TAG_WORKER, id));
}

static void pass_step(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    bool loop_ended = ++state->index == execution->program.workers.items[id].step_count;
    if (loop_ended) {
        state->index = 0;
        state->loop++;
    }
    if (loop_ended || execution->skips_steps)
        nv_rhythm_advance(&execution->rhythm, id);
}

/* Takes up the worker's next step that has something to do, and begins it if it can. */
static void take_up_step(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    const nv_thread_block *worker = &execution->program.workers.items[id];
    for (; state->loop < execution->loop_count; pass_step(execution, id)) {
        state->step = (nv_step){0};
        if (execution->config.plan->algorithm->step(&execution->program, worker, state->loop, state->index,
                                                    &state->step)) {
            state->ready = 0;
            if (step_is_ready(execution, id))
                begin_step(execution, id);
            return;
        }
    }
    execution->unfinished--;
}

static void wake(nv_execution *execution, uint32_t id, uint32_t pipe, int64_t latency_ps)
{
    if (execution->workers[id].awaited != pipe || !step_is_ready(execution, id))
        return;
    execution->workers[id].latency_ps = latency_ps;
    begin_step(execution, id);
}

static void end_step(nv_execution *execution, uint32_t id)
{
    const worker_state *state = &execution->workers[id];
    const nv_thread_block *worker = &execution->program.workers.items[id];
    if (worker->stages)
        send_outputs(execution, id, true);
    const uint32_t *inputs = inputs_of(execution, id);
    for (uint32_t i = 0; i < state->step.input_count; i++) {
        execution->pipes[inputs[i]].in_use--;
        wake(execution, execution->program.pipes.items[inputs[i]].from, inputs[i], state->latency_ps);
    }
    if (nv_timeline_has_room(execution->config.timeline) && worker->rank != NV_NONE) {
        nv_slice slice = {.operation = execution->config.operation,
                          .device = worker->place,
                          .start_ps = state->start_ps,
                          .end_ps = execution->now_ps};
        nv_timeline_add(execution->config.timeline, slice, &state->step);
    }
    execution->latency_ps = state->latency_ps;
    pass_step(execution, id);
    take_up_step(execution, id);
}

static void pause_or_end_step(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    int64_t pause_ps = state->step.pause_ps;
    if (pause_ps == 0) {
        end_step(execution, id);
        return;
    }
    state->step.pause_ps = 0;
    state->latency_ps += pause_ps;
    state->working = true;
    execution->network->ops->set_timer(execution->network, pause_ps, make_tag(execution, TAG_WORKER, id));
}

static void notice_work_done(nv_execution *execution, uint32_t id)
{
    execution->workers[id].working = false;
    if (!execution->workers[id].draining)
        pause_or_end_step(execution, id);
}

static void notice_sent(nv_execution *execution, uint32_t id)
{
    worker_state *state = &execution->workers[id];
    if (--state->unsent > 0 || !state->draining)
        return;
    state->draining = false;
    if (!state->working)
        pause_or_end_step(execution, id);
}

static void notice_parcel(nv_execution *execution, nv_notice notice, uint32_t id)
{
    parcel *noticed = &execution->parcels.items[id];
    const nv_pipe *pipe = &execution->program.pipes.items[noticed->pipe];
    if (notice == NV_NOTICE_SENT) {
        notice_sent(execution, pipe->from);
    } else if (notice == NV_NOTICE_DELIVERED && --noticed->undelivered > 0) {
        return;
    } else if (notice == NV_NOTICE_DELIVERED && pipe->step_ps > 0) {
        execution->network->ops->set_timer(execution->network, pipe->step_ps,
                                           make_tag(execution, TAG_PARCEL, id));
    } else {
        execution->pipes[noticed->pipe].usable++;
        wake(execution, pipe->to, noticed->pipe, noticed->latency_ps);
    }
}

/* Positions count from the start of a loop, so the parcels on their way stay right when loops are skipped. */
static void end_window(nv_execution *execution)
{
    const nv_plan *plan = execution->config.plan;
    uint64_t first = 0;
    uint64_t limit = (plan->block_bytes - plan->ragged_bytes) / plan->loop_bytes;
    if (execution->skips_steps) {
        uint64_t step_count = execution->program.workers.items[0].step_count;
        uint64_t loop_begin = execution->rhythm.goal / step_count * step_count;
        first = loop_begin + execution->program.step_period;
        limit = loop_begin + step_count - execution->program.step_period;
    }
    if (*execution->config.running_count > 1)
        limit = 0;

    uint64_t window = execution->rhythm.window;
    uint64_t repeats =
        nv_rhythm_end_window(&execution->rhythm, execution->network, execution->now_ps, first, limit);
    for (uint32_t i = 0; i < execution->program.workers.count && repeats > 0; i++) {
        if (execution->skips_steps)
            execution->workers[i].index += (uint32_t)(repeats * window);
        else
            execution->workers[i].loop += repeats * window;
    }
    execution->skipped += repeats * window;
    execution->skipped_latency_ps +=
        (int64_t)repeats * NV_MAX(0, execution->latency_ps - execution->marked_latency_ps);
    execution->marked_latency_ps = execution->latency_ps;
    execution->skipped_work_ps += (int64_t)repeats * (execution->work_ps - execution->marked_work_ps);
    execution->marked_work_ps = execution->work_ps;
}

bool nv_execution_notify(nv_execution *execution, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    execution->now_ps = now_ps;
    tag_kind kind = (tag_kind)(tag >> 32 & ((1U << (NV_TAG_OPERATION_SHIFT - 32)) - 1));
    if (kind == TAG_PARCEL) {
        notice_parcel(execution, notice, (uint32_t)tag);
    } else if (kind == TAG_WORKER) {
        notice_work_done(execution, (uint32_t)tag);
    } else {
        for (uint32_t id = 0; id < execution->program.workers.count; id++)
            take_up_step(execution, id);
    }
    if (execution->unfinished == 0)
        return true;
    if (execution->rhythm.behind == 0)
        end_window(execution);
    return false;
}

/* A window is at least as long as a buffer, since a full buffer can set a rhythm of its own length. */
static void watch_rhythm(nv_execution *execution)
{
    const nv_program *program = &execution->program;
    const nv_plan *plan = program->plan;
    uint64_t loop_steps = program->step_period ? program->workers.items[0].step_count : plan->slices;
    execution->skips_steps = program->step_period && execution->config.check != NV_CHECK_ON &&
                             loop_steps * program->workers.count > LONG_LOOP_STEPS;
    nv_rhythm_init(&execution->rhythm, program->workers.count,
                   execution->skips_steps ? (uint64_t)STEP_WINDOW_PERIODS * program->step_period
                                          : nv_divide_up(plan->slots, loop_steps));
}

nv_execution *nv_execution_start(const nv_execution_config *config, nv_error *error)
{
    nv_execution *execution = NV_NEW(nv_execution, 1);
    execution->config = *config;
    execution->network = config->connections->network;
    if (!nv_program_build(&execution->program, config->plan, config->connections, error)) {
        nv_execution_free(execution);
        return NULL;
    }
    const nv_program *program = &execution->program;
    execution->workers = NV_NEW(worker_state, program->workers.count);
    for (uint32_t i = 0; i < program->workers.count; i++)
        execution->workers[i].awaited = NV_NONE;
    execution->pipes = NV_NEW(pipe_state, program->pipes.count);
    for (uint32_t i = 0; i < program->pipes.count; i++)
        execution->pipes[i].first = NV_NONE;
    execution->free_parcel = NV_NONE;
    execution->unfinished = program->workers.count;
    execution->loop_count = nv_plan_loops(config->plan);
    execution->ledger.outputs = NV_NEW(uint64_t, config->plan->collective.rank_count);
    watch_rhythm(execution);
    execution->network->ops->set_timer(execution->network, config->plan->setup_ps,
                                       make_tag(execution, TAG_LAUNCH, 0));
    return execution;
}

void nv_execution_free(nv_execution *execution)
{
    if (!execution)
        return;
    nv_program_free(&execution->program);
    nv_rhythm_free(&execution->rhythm);
    free(execution->workers);
    free(execution->pipes);
    free(execution->parcels.items);
    free(execution->ledger.outputs);
    free(execution);
}

void nv_execution_report(const nv_execution *execution, nv_outcome *outcome)
{
    outcome->tier = execution->program.tier;
    outcome->latency_ps =
        NV_MIN(outcome->end_ps - outcome->start_ps,
               execution->config.plan->setup_ps + execution->latency_ps + execution->skipped_latency_ps);
    outcome->work_ps = execution->work_ps + execution->skipped_work_ps;
    bool checked = execution->config.check != NV_CHECK_OFF && !(execution->skips_steps && execution->skipped);
    outcome->wrong =
        checked ? (int64_t)nv_ledger_count_wrong(&execution->ledger, &execution->program, execution->skipped)
                : -1;
}

static void add_worker_name(const nv_execution *execution, uint32_t id, nv_text *text)
{
    const nv_paths *paths = execution->config.connections->paths;
    const nv_thread_block *worker = &execution->program.workers.items[id];
    uint32_t count = 0;
    const char *name =
        nv_paths_topology(paths)->devices[nv_place_devices(paths, worker->place, &count)[0]].name;
    if (worker->rank == NV_NONE)
        nv_text_add(text, "the switch group of %s", name);
    else
        nv_text_add(text, "rank %u (%s)", worker->rank, name);
}

/* The other end of what an unfinished worker waits for, or NV_NONE if it waits only for time to pass. */
static uint32_t find_wait(const nv_execution *execution, uint32_t id, const char **what)
{
    const worker_state *state = &execution->workers[id];
    const nv_pipe *pipes = execution->program.pipes.items;
    if (state->awaited == NV_NONE) {
        *what = "its data to leave for";
        return state->draining && state->step.output_count ? pipes[outputs_of(execution, id)[0]].to : NV_NONE;
    }
    if (pipes[state->awaited].from == id) {
        *what = "buffer space at";
        return pipes[state->awaited].to;
    }
    *what =
        execution->pipes[state->awaited].first == NV_NONE ? "data not yet sent by" : "data on its way from";
    return pipes[state->awaited].from;
}

uint32_t nv_execution_describe_stall(const nv_execution *execution, uint32_t line_limit, nv_text *text)
{
    uint32_t lines = 0;
    for (uint32_t id = 0; id < execution->program.workers.count && lines < line_limit; id++) {
        const worker_state *state = &execution->workers[id];
        const char *what = NULL;
        uint32_t other = find_wait(execution, id, &what);
        if (other == NV_NONE)
            continue;
        nv_text_add(text, "%s: ", nv_collective_names[execution->config.plan->collective.kind]);
        add_worker_name(execution, id, text);
        nv_text_add(text, " waits for %s ", what);
        add_worker_name(execution, other, text);
        nv_text_add(text, ", at step %u of loop %" PRIu64 "\n", state->index, state->loop);
        lines++;
    }
    return lines;
}
