/* Runs one job: each attempt at it, the rebuilds between attempts, and the cause if it fails. */
#include "sim/scheduler.h"

#include "base/map.h"
#include "base/units.h"
#include "sim/faults/survivors.h"
#include "sim/forecast.h"

#include <stdio.h>

enum {
    NAMES_SHOWN = 3
};

typedef struct {
    nv_actors *actors;
    const nv_row_task *task;
    nv_row *row;
    nv_row_builder builder;

    /* One attempt at the job. A rebuild begins another. */
    nv_traffic *traffic;
    const nv_fold *fold; /* the traffic's, or NULL */
    int64_t start_ps;
    uint32_t routes_at_start, routes_loaded; /* as counted by the manager's route_changes */
    uint32_t losses_checked;
    nv_map bytes_at_escalation; /* by link, modulo 2^31 */
} scheduler;

/* ---- Saying why a job failed ---- */

static void add_devices(nv_text *text, const nv_topology *topology, const nv_indices *devices)
{
    for (uint32_t i = 0; i < NV_MIN(devices->count, NAMES_SHOWN); i++)
        nv_text_add(text, "%s%s", i > 0 ? ", " : "", nv_device_name(topology, devices->items[i]).text);
    if (devices->count > NAMES_SHOWN)
        nv_text_add(text, " and %u more", devices->count - NAMES_SHOWN);
}

/* Adds "; dead: nvswitch2; down: gpu0/link3 (no signal)". Returns whether any link is down. */
static bool add_damage(nv_text *text, const nv_actors *actors)
{
    const nv_topology *topology = actors->topology;
    nv_indices dead = {0};
    for (uint32_t device = 0; device < topology->device_count; device++)
        if (actors->device_faults[device] > 0)
            NV_PUSH(dead, device);
    nv_text_add(text, "%s", dead.count > 0 ? "; dead: " : "");
    add_devices(text, topology, &dead);
    free(dead.items);

    uint32_t down = 0;
    for (uint32_t link = 0; link < topology->link_count; link++) {
        nv_link wire = nv_link_at(topology, link);
        const nv_link_actor *actor = nv_link_actor_of(actors, link);
        if (nv_link_carries(nv_service_of(actors, link)) || actors->device_faults[wire.ends[0]] > 0 ||
            actors->device_faults[wire.ends[1]] > 0 || down++ >= NAMES_SHOWN)
            continue;
        nv_text_add(text, down == 1 ? "; down: " : ", ");
        nv_link_name(topology, link, text);
        nv_text_add(text, " (%s)", actor->state == NV_LINK_STATE_DOWN ? actor->down_cause : "not back yet");
    }
    if (down > NAMES_SHOWN)
        nv_text_add(text, " and %u more links", down - NAMES_SHOWN);
    return dead.count + down > 0;
}

static nv_shown show_moment(const nv_actors *actors)
{
    nv_shown moment = {"before the start"};
    if (nv_actors_now_ps(actors) > 0)
        snprintf(moment.text, sizeof moment.text, "at %.30s", nv_show_time(nv_actors_now_ps(actors)).text);
    return moment;
}

/* Adds the time and the damage to a failure to find a path. Always returns false. */
static bool fail_cut(const nv_actors *actors, nv_error *error)
{
    if (error->status != NV_JOB_FAILED)
        return false;
    nv_text damage = {0};
    add_damage(&damage, actors);
    nv_fail(error, NV_JOB_FAILED, "%s: %s%s", show_moment(actors).text, error->message, nv_text_get(&damage));
    nv_text_free(&damage);
    return false;
}

/* With every link up, a stall is a fault of the simulator's and not of the machine's. */
static bool fail_stalled(const scheduler *self, nv_error *error)
{
    const nv_actors *actors = self->actors;
    nv_text text = {0};
    bool damaged = add_damage(&text, actors);
    if (damaged && !actors->recovery.on[NV_LAYER_ISOLATION])
        nv_text_add(&text, "; with recovery.isolation off, nothing routes around that");
    nv_text_add(&text, "\n");
    nv_traffic_describe_stall(self->traffic, &text);
    actors->network->ops->describe_stall(actors->network, &text);
    while (text.chars[text.length - 1] == '\n' && text.length > 1)
        text.chars[--text.length] = '\0';
    nv_fail(error, damaged ? NV_JOB_FAILED : NV_SYSTEM_ERROR, "%sthe job stalled for good%s",
            damaged ? "" : "internal fault: ", text.chars);
    nv_text_free(&text);
    return false;
}

/* Fails if a GPU that the job needs is lost. Traffic that could not be `built` is taken to need them all. */
static bool check_losses(scheduler *self, bool built, nv_error *error)
{
    const nv_actors *actors = self->actors;
    nv_indices missed = {0};
    for (; self->losses_checked < actors->manager.lost_gpus.count; self->losses_checked++) {
        uint32_t gpu = actors->manager.lost_gpus.items[self->losses_checked];
        if (built ? nv_traffic_uses_device(self->traffic, gpu) : !nv_indices_has(&self->row->lost_gpus, gpu))
            NV_PUSH(missed, gpu);
    }
    if (missed.count == 0)
        return true;
    nv_text text = {0};
    add_devices(&text, actors->topology, &missed);
    nv_text_add(&text, " %s lost %s", missed.count == 1 ? "was" : "were", show_moment(actors).text);
    if (!built)
        nv_text_add(&text, " (%s)", error->message);
    if (!actors->recovery.on[NV_LAYER_REBUILD])
        snprintf(self->row->failure.advice, sizeof self->row->failure.advice,
                 "--set recovery.loss_policy=rebuild goes on with the survivors");
    nv_fail(error, NV_JOB_FAILED, "%s", text.chars);
    nv_text_free(&text);
    free(missed.items);
    return false;
}

/* ---- One attempt ---- */

static bool start_attempt(scheduler *self, nv_error *error)
{
    nv_actors *actors = self->actors;
    self->start_ps = nv_actors_now_ps(actors);
    self->routes_at_start = self->routes_loaded = actors->manager.route_changes;
    self->losses_checked = 0;
    self->traffic =
        nv_traffic_create(actors->paths, self->task->options->check, self->task->options->slice_limit);
    nv_traffic_follow_speeds(self->traffic, actors->gpu_speeds);
    nv_traffic_set_skip_mode(self->traffic, self->task->options->skip);
    const nv_batch *batch = self->task->batch;
    if (!batch->build(batch->self, self->task->index, &self->row->lost_gpus, self->traffic, error))
        return error->status == NV_JOB_FAILED && check_losses(self, false, error) && fail_cut(actors, error);
    if (!check_losses(self, true, error))
        return false;

    nv_network_config config = {.paths = actors->paths, .conditions = &actors->conditions};
    config.load = nv_traffic_load(self->traffic);
    config.fine = self->task->fine;
    bool automatic = self->task->options->fidelity == NV_FIDELITY_AUTO;
    config.fidelity = self->row->fidelity =
        automatic ? nv_choose_fidelity(config.load) : self->task->options->fidelity;
    config.seed = self->task->options->seed + (uint64_t)self->start_ps; /* a rebuilt job meets fresh errors */
    self->fold = nv_traffic_fold(self->traffic, self->task->options->fold, &config);
    nv_forecast_pass(self->task, self->traffic, &config, self->fold);
    actors->network = nv_network_create(&config);
    nv_traffic_start(self->traffic, actors->network);
    return true;
}

static void end_attempt(scheduler *self)
{
    nv_actors *actors = self->actors;
    if (actors->network) {
        nv_row_add_network(&self->builder, actors, self->fold);
        actors->network->ops->destroy(actors->network);
    }
    actors->network = NULL;
    actors->changed_links.count = 0;
    nv_traffic_free(self->traffic);
    self->traffic = NULL;
    nv_map_free(&self->bytes_at_escalation);
}

static void note_disturbances(const scheduler *self)
{
    nv_disturbances disturbances = self->actors->disturbances;
    disturbances.other_changes += self->actors->manager.route_changes - self->routes_at_start;
    nv_skipping_note_disturbances(nv_traffic_skipping(self->traffic), &disturbances,
                                  nv_actors_now_ps(self->actors) - self->start_ps);
}

/* Passes on to the network what the actors have decided. */
static bool follow_actors(scheduler *self, nv_error *error)
{
    nv_actors *actors = self->actors;
    nv_network *network = actors->network;
    int64_t now_ps = nv_actors_now_ps(actors) - self->start_ps;
    if (!check_losses(self, true, error))
        return false;
    note_disturbances(self);
    for (uint32_t i = 0; i < actors->changed_links.count; i++) {
        uint32_t link = actors->changed_links.items[i];
        network->ops->set_link(network, link, nv_condition_of(&actors->conditions, link), now_ps);
    }
    actors->changed_links.count = 0;
    if (self->routes_loaded == actors->manager.route_changes)
        return true;
    self->routes_loaded = actors->manager.route_changes;
    return network->ops->reroute(network, now_ps, error) || fail_cut(actors, error);
}

/* Bytes are counted once they have got through, so a change in the count is progress. */
static void escalate(scheduler *self, uint32_t link)
{
    nv_network *network = self->actors->network;
    uint32_t bytes = 0;
    for (uint32_t direction = 0; direction < 2; direction++) {
        nv_link_counters counters = {0};
        network->ops->read_counters(network, link, direction, &counters);
        bytes = (uint32_t)((bytes + counters.wire_bytes) & INT32_MAX);
    }
    bool made_progress = nv_map_get(&self->bytes_at_escalation, link) != bytes;
    nv_map_put(&self->bytes_at_escalation, link, bytes);
    nv_actors_post(self->actors, 0, NV_LINK_ESCALATE, link, made_progress);
    nv_agenda_advance(self->actors->agenda, nv_actors_now_ps(self->actors));
}

/* The health monitor's readings alone cannot move anything. */
static bool can_actors_help(const nv_actors *actors)
{
    return nv_agenda_pending(actors->agenda) > (actors->monitor.reading_due ? 1 : 0);
}

/* The others are checks, which seldom lead to anything, and never at once to a loss of packets. */
static bool may_change_link(const nv_signal *signal)
{
    return signal->role != NV_ROLE_MONITOR && signal->what != NV_MANAGER_SILENCE;
}

static bool changes_fault(const nv_signal *signal)
{
    return signal->role == NV_ROLE_INJECTOR;
}

/* The actors go on through a skip. The network is told afterwards what they have made of its links. */
static void skip_if_due(const scheduler *self)
{
    nv_skipping *skipping = nv_traffic_skipping(self->traffic);
    nv_agenda *agenda = self->actors->agenda;
    note_disturbances(self);
    if (nv_skipping_due(skipping) == NV_SAMPLE_NONE)
        return;
    bool calm = nv_skipping_due(skipping) == NV_SAMPLE_CALM;
    nv_skipping_plan(skipping, nv_agenda_now_ps(agenda) - self->start_ps,
                     nv_agenda_next_of_ps(agenda, calm ? may_change_link : changes_fault) - self->start_ps);
    while (nv_skipping_due(skipping) != NV_SAMPLE_NONE) {
        int64_t reached_ps = nv_skipping_advance(skipping, nv_agenda_next_ps(agenda) - self->start_ps);
        nv_agenda_advance(agenda, self->start_ps + reached_ps);
        note_disturbances(self);
    }
}

static bool run_to_next_moment(scheduler *self, nv_error *error)
{
    nv_actors *actors = self->actors;
    int64_t until_ps = nv_agenda_next_ps(actors->agenda) - self->start_ps;
    nv_pause pause = actors->network->ops->run(actors->network, until_ps, error);
    int64_t at_ps = NV_MAX(self->start_ps + pause.at_ps, nv_actors_now_ps(actors));
    if (at_ps >= NV_NEVER)
        return nv_fail(error, NV_JOB_FAILED, "the job had not finished when the clock ran out, after %s",
                       nv_show_time(NV_NEVER).text);
    nv_agenda_advance(actors->agenda, at_ps);
    if (pause.reason == NV_PAUSE_FAILED)
        return fail_cut(actors, error);
    if (pause.reason == NV_PAUSE_RETRY_LIMIT)
        escalate(self, pause.link);
    skip_if_due(self);

    bool over = nv_traffic_finished(self->traffic) || nv_traffic_failure(self->traffic);
    bool changed = actors->changed_links.count > 0 || self->routes_loaded != actors->manager.route_changes;
    if (pause.reason != NV_PAUSE_IDLE || over || changed)
        return true;
    if (!can_actors_help(actors))
        return fail_stalled(self, error);
    nv_agenda_advance(actors->agenda, nv_agenda_next_ps(actors->agenda));
    return true;
}

static bool needs_dead_gpu(const scheduler *self)
{
    const nv_topology *topology = self->actors->topology;
    for (uint32_t i = 0; i < topology->gpu_count; i++)
        if (self->actors->device_faults[topology->gpus[i]] > 0 &&
            nv_traffic_uses_device(self->traffic, topology->gpus[i]))
            return true;
    return false;
}

/* A GPU that dies after its last packet still never ends its kernel. The job waits until it is back or lost.
 */
static bool await_dead_gpus(scheduler *self, nv_error *error)
{
    while (needs_dead_gpu(self)) {
        if (!can_actors_help(self->actors))
            return fail_stalled(self, error);
        nv_agenda_advance(self->actors->agenda, nv_agenda_next_ps(self->actors->agenda));
        if (!check_losses(self, true, error))
            return false;
    }
    return true;
}

static bool run_attempt(scheduler *self, nv_error *error)
{
    if (!start_attempt(self, error))
        return false;
    while (!nv_traffic_failure(self->traffic) && !nv_traffic_finished(self->traffic))
        if (!follow_actors(self, error) || !run_to_next_moment(self, error))
            return false;
    if (nv_traffic_failure(self->traffic)) {
        *error = *nv_traffic_failure(self->traffic);
        return fail_cut(self->actors, error);
    }
    if (self->actors->network->ops->audit(self->actors->network, error))
        return await_dead_gpus(self, error);
    error->status = NV_SYSTEM_ERROR;
    return nv_fail_in(error, "internal fault: the fabric's books do not balance");
}

/* ---- Rebuilding on the survivors ---- */

/* Adds to the row's lost GPUs, and returns how many are new. */
static uint32_t exclude_lost_gpus(scheduler *self)
{
    const nv_actors *actors = self->actors;
    nv_indices *lost_gpus = &self->row->lost_gpus;
    bool *lost = NV_NEW(bool, actors->topology->device_count);
    for (uint32_t i = 0; i < lost_gpus->count; i++)
        lost[lost_gpus->items[i]] = true;
    for (uint32_t i = 0; i < actors->manager.lost_gpus.count; i++)
        lost[actors->manager.lost_gpus.items[i]] = true;
    nv_mark_cut_off_gpus(actors->paths, lost);

    uint32_t before = lost_gpus->count;
    lost_gpus->count = 0;
    for (uint32_t i = 0; i < actors->topology->gpu_count; i++)
        if (lost[actors->topology->gpus[i]])
            NV_PUSH(*lost_gpus, actors->topology->gpus[i]);
    free(lost);
    return lost_gpus->count - before;
}

/* Returns false if the policy forbids another attempt, or nothing has changed that could help one. */
static bool prepare_rebuild(scheduler *self)
{
    nv_actors *actors = self->actors;
    if (!actors->recovery.on[NV_LAYER_REBUILD])
        return false;
    if (exclude_lost_gpus(self) == 0 && actors->manager.route_changes == self->routes_at_start)
        return false;
    /* What was lost before the start was known when the job was launched. */
    int64_t failed_ps = nv_actors_now_ps(actors);
    int64_t cost_ps = failed_ps > 0 ? nv_recovery_time_ps(&actors->recovery, NV_LAYER_REBUILD) : 0;
    if (cost_ps >= NV_NEVER - failed_ps)
        return false;
    end_attempt(self);
    nv_agenda_advance(actors->agenda, failed_ps + cost_ps);
    exclude_lost_gpus(self);

    nv_text names = {0};
    add_devices(&names, actors->topology, &self->row->lost_gpus);
    nv_log_entry *entry = nv_actors_log(actors, NV_TOPIC_JOB, "rebuilt");
    NV_LOG_NAME(entry, "job");
    nv_log_absorbed(entry, NV_LAYER_REBUILD, nv_actors_now_ps(actors) - self->start_ps);
    NV_LOG_DETAIL(entry, names.length > 0 ? "without %s" : "on new routes%s", nv_text_get(&names));
    nv_text_free(&names);
    self->builder.rebuild_ps += nv_actors_now_ps(actors) - self->start_ps;
    self->builder.rebuilds++;
    return true;
}

static bool run_job(scheduler *self, nv_error *error)
{
    while (!run_attempt(self, error)) {
        /* What the whole machine could run, the survivors may not. That is no fault of the input. */
        if (error->status == NV_BAD_INPUT && self->builder.rebuilds > 0) {
            error->status = NV_JOB_FAILED;
            return nv_fail_in(error, "the job cannot be rebuilt on the survivors");
        }
        if (error->status != NV_JOB_FAILED || !prepare_rebuild(self))
            return false;
    }
    return true;
}

void nv_schedule_row(void *row_task)
{
    nv_row_task *task = row_task;
    nv_row *row = task->row;
    scheduler self = {task->actors, task, row, .builder = {row, task->coverage, task->options->all_links}};
    row->fidelity = task->options->fidelity;
    nv_actors_start(self.actors);
    bool finished = run_job(&self, task->error);
    row->failed = !finished && task->error->status == NV_JOB_FAILED;
    if (row->failed) {
        snprintf(row->failure.cause, sizeof row->failure.cause, "%s", task->error->message);
        NV_LOG_NAME(nv_actors_log(self.actors, NV_TOPIC_JOB, "failed"), "job");
    }
    nv_row_add_traffic(&self.builder, self.traffic, self.start_ps);
    end_attempt(&self);
    nv_agenda_dismiss(self.actors->agenda);
    nv_row_finish(&self.builder, self.actors);
    task->done = finished || row->failed;
}
