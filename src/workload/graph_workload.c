/* The workload that runs an operation graph: each operation starts when those it depends on have ended. */
#include "base/pool.h"
#include "collective/execution.h"
#include "workload/graph_twins.h"
#include "workload/workload.h"

#include <assert.h>

enum {
    STALL_LINES = 4,
    /* A tag holds the slot of its call. This one marks the timer of a delay, with the operation below it. */
    DELAY_SLOT = (1 << (NV_JOB_TAG_SHIFT - NV_EXECUTION_TAG_BITS)) - 1,
};

typedef struct {
    nv_outcome outcome;
    uint32_t waiting;         /* for this many operations */
    uint32_t first_dependent; /* an edge; the latest comes first */
    uint32_t slot;            /* of the call that it began, while that runs; otherwise NV_NONE */
    bool ended;
    /* In a folded graph, the operations that another runs for. They are listed from its `first_follower`. */
    bool follows;
    uint32_t first_follower, next_follower;
} operation_state;

typedef struct {
    uint32_t dependent, next;
} edge;

/* A collective while it runs. */
typedef struct {
    nv_execution *execution;
    uint32_t member; /* of the traffic's skipping */
    uint32_t first;  /* the operation that began it */
    uint32_t *parts; /* by rank: the operations that joined it; NULL if all ranks started together */
} running_call;

typedef struct {
    nv_workload workload;
    nv_job_graph graph;
    nv_graph_source source;
    NV_ARRAY(nv_plan *) plans; /* by wave */
    NV_ARRAY(operation_state) states;
    NV_ARRAY(edge) edges;
    NV_POOL(running_call) calls; /* by slot */
    nv_map slots_by_call;
    uint32_t running_count; /* of calls and delays */
    uint32_t ended_count;   /* of operations */
} graph_run;

static bool plan_new_waves(graph_run *run, nv_error *error)
{
    nv_traffic *traffic = run->workload.traffic;
    while (run->plans.count < run->graph.waves.count) {
        const nv_wave *wave = &run->graph.waves.items[run->plans.count];
        assert(wave->group_count == 1);
        nv_plan plan;
        if (!nv_planner_plan(&traffic->planner, wave->collective, &plan, error))
            return false;
        NV_PUSH(run->plans, nv_copy(&plan, 1, sizeof plan));
        traffic->must_fold |= plan.rotates && plan.collective.rank_count > NV_MAX_ALL_PAIRS_RANKS;
        for (uint32_t rank = 0; rank < plan.collective.rank_count; rank++)
            traffic->devices_used[plan.collective.devices[rank]] = true;
    }
    return true;
}

/* A rough count: a pipeline is found steady within a few hundred messages on each of its connections. */
static double skipped_hops(const nv_plan *plan)
{
    static const double MESSAGES_UNTIL_STEADY = 256, HOPS_PER_RANK = 32, HOPS_PER_PAIR = 8;
    double ranks = plan->collective.rank_count;
    double hops = ranks * (plan->collective.algo == NV_ALGO_DIRECT ? HOPS_PER_PAIR * ranks : HOPS_PER_RANK);
    return NV_MAX(0, plan->load.message_hops - MESSAGES_UNTIL_STEADY * hops);
}

/* Gives a state to each operation that the graph has gained. */
static bool adopt_new_operations(graph_run *run, nv_error *error)
{
    if (!plan_new_waves(run, error))
        return false;
    for (uint32_t index = run->states.count; index < run->graph.operations.count; index++) {
        const nv_operation *operation = &run->graph.operations.items[index];
        operation_state state = {{.job = run->workload.job, .wrong = -1, .data_share = 1},
                                 0,
                                 NV_NONE,
                                 NV_NONE,
                                 .first_follower = NV_NONE};
        for (uint32_t k = 0; k < operation->dependency_count; k++) {
            operation_state *earlier =
                &run->states.items[run->graph.dependencies.items[operation->first_dependency + k]];
            if (earlier->ended)
                continue;
            NV_PUSH(run->edges, (edge){index, earlier->first_dependent});
            earlier->first_dependent = run->edges.count - 1;
            state.waiting++;
        }
        if (operation->wave != NV_NONE) {
            const nv_plan *plan = run->plans.items[operation->wave];
            state.outcome.algo = plan->collective.algo;
            state.outcome.proto = plan->collective.proto;
            state.outcome.channels = plan->channels;
            state.outcome.data_share = nv_proto_data_share(plan->collective.proto);
            state.outcome.channel_gbs = plan->sending_gbs / state.outcome.data_share;
            if (operation->rank == 0) {
                nv_traffic_expect(run->workload.traffic, plan->load);
                run->workload.traffic->skipped_hops += skipped_hops(plan);
            }
        }
        NV_PUSH(run->states, state);
    }
    return true;
}

static uint64_t slot_tag(const graph_run *run, uint32_t slot)
{
    return nv_workload_tag(&run->workload, (uint64_t)slot << NV_EXECUTION_TAG_BITS);
}

/* Tells the network that the call of operation `index` begins or ends, and with it those of its followers. */
static void announce_load(const graph_run *run, uint32_t index, bool begins)
{
    nv_network *network = run->workload.traffic->connections.network;
    nv_load load = run->plans.items[run->graph.operations.items[index].wave]->load;
    double calls = 1;
    for (uint32_t i = run->states.items[index].first_follower; i != NV_NONE;
         i = run->states.items[i].next_follower)
        calls++;
    if (network->ops->expect)
        network->ops->expect(network, (nv_load){calls * load.message_hops, calls * load.byte_hops}, begins);
}

/* Returns the call's slot, or NV_NONE once it has failed the traffic. */
static uint32_t begin_call(graph_run *run, uint32_t index)
{
    nv_traffic *traffic = run->workload.traffic;
    const nv_operation *operation = &run->graph.operations.items[index];
    uint32_t slot = NV_POOL_TAKE(run->calls, (running_call){0});
    if (slot == DELAY_SLOT) {
        nv_fail(&traffic->failure, NV_BAD_INPUT, "over %d collectives would run at once", DELAY_SLOT);
        return NV_NONE;
    }
    nv_execution_config config = {
        slot_tag(run, slot),   run->workload.job,  index,         run->plans.items[operation->wave],
        &traffic->connections, &traffic->timeline, traffic->check};
    running_call call = {.execution = nv_execution_create(&config, &traffic->failure), .first = index};
    if (!call.execution)
        return NV_NONE;
    call.member = nv_skipping_add(traffic->skipping, call.execution);
    if (operation->call) {
        call.parts = NV_NEW(uint32_t, config.plan->collective.rank_count);
        nv_map_put(&run->slots_by_call, operation->call, slot);
    }
    announce_load(run, index, true);
    run->calls.items[slot] = call;
    run->running_count++;
    return run->states.items[index].slot = slot;
}

static void start_if_ready(graph_run *run, uint32_t index, int64_t now_ps)
{
    const nv_operation *operation = &run->graph.operations.items[index];
    nv_skipping *skipping = run->workload.traffic->skipping;
    if (run->states.items[index].waiting > 0 || run->states.items[index].follows ||
        nv_traffic_failure(run->workload.traffic))
        return;
    run->states.items[index].outcome.start_ps = now_ps;
    if (operation->wave == NV_NONE) {
        run->running_count++;
        nv_skipping_set_timer(skipping, now_ps, operation->duration_ps, slot_tag(run, DELAY_SLOT) | index);
        return;
    }
    uint32_t slot = nv_map_get(&run->slots_by_call, operation->call);
    if (slot == NV_NONE)
        slot = begin_call(run, index);
    if (slot == NV_NONE)
        return;
    running_call *call = &run->calls.items[slot];
    assert(call->execution && run->graph.operations.items[call->first].wave == operation->wave);
    nv_execution_join(call->execution, call->parts ? operation->rank : NV_NONE);
    nv_skipping_note_join(skipping, call->member);
    if (call->parts)
        call->parts[operation->rank] = index;
}

/* Starts what waited for an operation that has ended, and what the source adds in answer to it. */
static void start_successors(graph_run *run, uint32_t index, int64_t now_ps)
{
    run->states.items[index].ended = true;
    run->ended_count++;
    for (uint32_t i = run->states.items[index].first_dependent; i != NV_NONE; i = run->edges.items[i].next) {
        run->states.items[run->edges.items[i].dependent].waiting--;
        start_if_ready(run, run->edges.items[i].dependent, now_ps);
    }
    nv_error *failure = &run->workload.traffic->failure;
    uint32_t known = run->states.count;
    if (run->source.extend && failure->status == NV_OK &&
        run->source.extend(run->source.self, &run->graph, index, failure) &&
        adopt_new_operations(run, failure))
        for (uint32_t added = known; added < run->states.count; added++)
            start_if_ready(run, added, now_ps);
}

static void end_call(graph_run *run, uint32_t slot)
{
    running_call *call = &run->calls.items[slot];
    nv_execution_report(call->execution, &run->states.items[call->first].outcome);
    announce_load(run, call->first, false);
    nv_skipping_remove(run->workload.traffic->skipping, call->member);
    nv_execution_free(call->execution);
    free(call->parts);
    run->states.items[call->first].slot = NV_NONE;
    *call = (running_call){0};
    NV_POOL_RELEASE(run->calls, slot);
    run->running_count--;
}

/* Returns whether the workload has finished, and if so counts it off. */
static bool check_finished(const graph_run *run)
{
    bool finished = run->running_count == 0 && run->ended_count == run->graph.operations.count;
    run->workload.traffic->unfinished_graphs -= finished;
    return finished;
}

static bool notify(nv_workload *workload, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    graph_run *run = (graph_run *)workload;
    nv_traffic *traffic = workload->traffic;
    uint32_t slot = tag >> NV_EXECUTION_TAG_BITS & DELAY_SLOT;
    uint32_t ended = (uint32_t)tag;
    bool call_over = false;
    if (slot == DELAY_SLOT) {
        if (run->states.items[ended].ended) /* by the timer that a skip set in this one's place */
            return false;
        nv_skipping_timer_ended(traffic->skipping);
        run->running_count--;
    } else {
        const running_call *call = &run->calls.items[slot];
        uint32_t left = nv_execution_notify(call->execution, notice, tag, now_ps);
        call_over = nv_execution_finished(call->execution);
        if (!call_over)
            nv_skipping_note_progress(traffic->skipping, call->member,
                                      !traffic->never_skips &&
                                          traffic->unfinished == traffic->unfinished_graphs);
        if (call->parts)
            ended = left == NV_NONE ? NV_NONE : call->parts[left];
        else
            ended = call_over ? call->first : NV_NONE;
    }
    if (ended != NV_NONE)
        run->states.items[ended].outcome.end_ps = now_ps;
    if (call_over) /* first, so that the next call can have its connections */
        end_call(run, slot);
    if (ended == NV_NONE)
        return check_finished(run);
    for (uint32_t i = run->states.items[ended].first_follower; i != NV_NONE;
         i = run->states.items[i].next_follower) {
        run->states.items[i].outcome = run->states.items[ended].outcome;
        start_successors(run, i, now_ps);
    }
    start_successors(run, ended, now_ps);
    return check_finished(run);
}

static bool start(nv_workload *workload)
{
    graph_run *run = (graph_run *)workload;
    for (uint32_t index = 0; index < run->states.count; index++)
        start_if_ready(run, index, 0);
    return check_finished(run);
}

/* A graph is folded only if it is all known, and every collective's ranks start together. */
static nv_fold *fold(nv_workload *workload, const nv_network_config *network)
{
    graph_run *run = (graph_run *)workload;
    const nv_operation *operations = run->graph.operations.items;
    for (uint32_t i = 0; i < run->states.count; i++)
        if (operations[i].call)
            return NULL;
    if (run->source.extend || run->plans.count == 0)
        return NULL;
    nv_fold *folded =
        nv_fold_create(&(nv_fold_request){run->plans.items, run->plans.count, nv_job_graph_colour_waves,
                                          &run->graph, &workload->traffic->connections, network});
    if (!folded)
        return NULL;
    uint32_t *twins = nv_job_graph_twins(&run->graph, folded->plan_twins);
    for (uint32_t i = 0; i < run->states.count; i++) {
        if (twins[i] == i)
            continue;
        run->states.items[i].follows = true;
        run->states.items[i].next_follower = run->states.items[twins[i]].first_follower;
        run->states.items[twins[i]].first_follower = i;
    }
    free(twins);
    return folded;
}

static void describe_stall(const nv_workload *workload, nv_text *text)
{
    const graph_run *run = (const graph_run *)workload;
    for (uint32_t index = 0, lines = 0; index < run->states.count; index++) {
        uint32_t slot = run->states.items[index].slot;
        if (slot != NV_NONE)
            lines += nv_execution_describe_stall(run->calls.items[slot].execution, STALL_LINES - lines, text);
    }
}

static void report(const nv_workload *workload, nv_outcomes *outcomes)
{
    const graph_run *run = (const graph_run *)workload;
    for (uint32_t index = 0; index < run->states.count; index++)
        NV_PUSH(*outcomes, run->states.items[index].outcome);
}

static void destroy(nv_workload *workload)
{
    graph_run *run = (graph_run *)workload;
    for (uint32_t slot = 0; slot < run->calls.count; slot++) {
        nv_execution_free(run->calls.items[slot].execution);
        free(run->calls.items[slot].parts);
    }
    for (uint32_t wave = 0; wave < run->plans.count; wave++) {
        nv_plan_free(run->plans.items[wave]);
        free(run->plans.items[wave]);
    }
    free((void *)run->plans.items);
    free(run->states.items);
    free(run->edges.items);
    NV_POOL_FREE(run->calls);
    nv_map_free(&run->slots_by_call);
    nv_job_graph_free(&run->graph);
    free(run);
}

bool nv_traffic_add_graph(nv_traffic *traffic, nv_job_graph *graph, const nv_graph_source *source,
                          nv_error *error)
{
    static const nv_workload_ops ops = {start, notify, describe_stall, report, destroy, fold};
    graph_run *run = NV_NEW(graph_run, 1);
    *run =
        (graph_run){.workload.ops = &ops, .graph = *graph, .source = source ? *source : (nv_graph_source){0}};
    *graph = (nv_job_graph){0};
    nv_traffic_expect(traffic, run->source.load);
    traffic->unfinished_graphs++;
    return nv_traffic_add(traffic, &run->workload, error) && adopt_new_operations(run, error);
}
