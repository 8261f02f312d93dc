/* Three levels of processes. The caller forks one that starts SimGrid and brings the links up. That forks one
 * for each simulation, so every row begins from the same trained state whatever ran before or beside it. */
#include "sim/simulate.h"
#include "network/models.h"

#include "base/workers.h"
#include "sim/passes.h"
#include "simgrid/runtime.h"
#include "topology/parameters.h"

typedef struct {
    const nv_topology *topology;
    const nv_sim_options *options;
    const nv_batch *batch;
    nv_faults faults;

    /* In the caller. */
    uint32_t rows_taken;
    nv_coverage coverage; /* of all rows so far; a row's process starts with an empty copy */

    /* In the workers. */
    nv_worker *caller;
    nv_actors *actors;
} simulation;

/* ---- In a row's process ---- */

static bool simulate_row(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    const simulation *whole = self;
    nv_row row = {0};
    nv_row_task task = {whole->actors, whole->options,  whole->batch,   index,
                        &row,          whole->coverage, .error = error, .worker = worker};
    nv_run_passes(&task);
    nv_text_add_bytes(output, "", 1);
    nv_text_add_bytes(output, task.coverage.fault_effects, whole->faults.count);
    nv_text_add_bytes(output, task.coverage.links_used, whole->topology->link_count);
    nv_row_pack(&row, output);
    nv_row_free(&row);
    return task.done;
}

/* ---- In the process that brings the links up ---- */

/* The caller is sent two kinds of message: a forecast, which is text, and a row, which begins with a 0. */
static bool pass_on(void *self, uint32_t index, const nv_text *output, nv_error *error)
{
    (void)index;
    (void)error;
    nv_worker_send(((simulation *)self)->caller, output->chars, output->length);
    return true;
}

static bool run_engine(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)index;
    (void)output;
    simulation *whole = self;
    if (!nv_engine_start(error))
        return false;
    whole->caller = worker;
    whole->actors = nv_bring_up(whole->topology, &whole->faults, whole->options->seed);

    nv_tasks rows = {
        .count = whole->batch->count, .jobs = whole->options->jobs, .in_order = true, .self = self};
    rows.work = simulate_row;
    rows.take_output = rows.take_message = pass_on;
    bool done = nv_workers_run(&rows, error);
    nv_actors_free(whole->actors);
    return done;
}

/* ---- In the caller ---- */

static void warn_of_idle_faults(const simulation *self, nv_strings *warnings)
{
    for (uint32_t i = 0; i < self->faults.count; i++) {
        nv_fault_effect effect = self->coverage.fault_effects[i];
        if (self->batch->faults_felt)
            self->batch->faults_felt[i] |= effect == NV_FAULT_FELT;
        if (effect == NV_FAULT_FELT || self->batch->faults_felt)
            continue;
        NV_PUSH(*warnings, nv_format("fault '%s' %s", self->faults.items[i].spec,
                                     effect == NV_FAULT_IDLE
                                         ? "touches nothing in use, so it changes nothing"
                                         : "comes after the end, so it changes nothing; make 'at' earlier"));
    }
}

static void warn_of_unmodelled_ecn(const simulation *self, nv_strings *warnings)
{
    for (uint32_t i = 0; i < self->topology->link_count && self->options->fidelity == NV_FIDELITY_FLOW; i++)
        if (self->coverage.links_used[i] && nv_link_at(self->topology, i).spec->ecn.enabled)
            nv_strings_add_once(
                warnings, "--fidelity flow shares links fairly at once, in place of ECN's rate control");
}

static bool take_row(void *self, uint32_t task, const nv_text *message, nv_error *error)
{
    (void)task;
    simulation *whole = self;
    const nv_batch *batch = whole->batch;
    if (message->chars[0] != '\0') {
        if (batch->progress.forewarn)
            batch->progress.forewarn(batch->progress.self, message->chars);
        return true;
    }
    const uint8_t *bytes = (const uint8_t *)message->chars + 1;
    for (uint32_t i = 0; i < whole->faults.count; i++, bytes++)
        whole->coverage.fault_effects[i] = NV_MAX(whole->coverage.fault_effects[i], *bytes);
    for (uint32_t i = 0; i < whole->topology->link_count; i++, bytes++)
        whole->coverage.links_used[i] |= *bytes != 0;
    nv_row row;
    nv_row_unpack((const char *)bytes, &row);

    uint32_t index = whole->rows_taken++;
    if (whole->rows_taken == batch->count && !row.failed) {
        warn_of_idle_faults(whole, &row.warnings);
        warn_of_unmodelled_ecn(whole, &row.warnings);
        if (batch->warn_of_idle_settings) {
            nv_topology_idle_settings(whole->topology, whole->coverage.links_used, &row.warnings);
            nv_models_warn(whole->topology, whole->coverage.links_used, &row.warnings);
        }
    }
    if (!batch->take_row(batch->self, index, &row, error))
        return false;
    nv_progress_report(batch->progress, (double)whole->rows_taken / batch->count);
    return true;
}

static bool check_flows_can_model(const nv_topology *topology, const nv_faults *faults, nv_error *error)
{
    const char *marking = nv_topology_setting_place(topology, "ecn_");
    if (marking)
        return nv_fail(error, NV_BAD_INPUT, "%s: --fidelity flow cannot model ECN; use train or packet",
                       marking);
    for (uint32_t i = 0; i < faults->count; i++)
        if (faults->items[i].kind == NV_FAULT_BURST)
            return nv_fail(error, NV_BAD_INPUT,
                           "fault '%.200s': --fidelity flow cannot model burst faults; use train or packet",
                           faults->items[i].spec);
    return true;
}

static bool read_and_check(const nv_topology *topology, const nv_sim_options *options, nv_faults *faults,
                           nv_error *error)
{
    return nv_faults_read(&options->faults, topology, faults, error) &&
           nv_models_check(topology, options->fidelity, error) &&
           (options->fidelity != NV_FIDELITY_FLOW || check_flows_can_model(topology, faults, error));
}

bool nv_simulate_check(const nv_topology *topology, const nv_sim_options *options, nv_error *error)
{
    nv_faults faults;
    bool valid = read_and_check(topology, options, &faults, error);
    nv_faults_free(&faults);
    return valid;
}

bool nv_simulate(const nv_topology *topology, const nv_sim_options *options, const nv_batch *batch,
                 nv_error *error)
{
    nv_sim_options chosen = *options;
    if (options->fidelity == NV_FIDELITY_AUTO && nv_needs_packets(topology))
        chosen.fidelity = NV_FIDELITY_PACKET;
    simulation self = {.topology = topology, .options = &chosen, .batch = batch};
    bool done = read_and_check(topology, options, &self.faults, error);
    if (done && batch->count > 0) {
        self.coverage = (nv_coverage){NV_NEW(uint8_t, self.faults.count), NV_NEW(bool, topology->link_count)};
        nv_progress_report(batch->progress, 0);
        nv_tasks engine = {
            .count = 1, .jobs = 1, .self = &self, .work = run_engine, .take_message = take_row};
        done = nv_workers_run(&engine, error);
        free(self.coverage.fault_effects);
        free(self.coverage.links_used);
    }
    nv_faults_free(&self.faults);
    return done;
}
