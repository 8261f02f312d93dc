/* Searches for the saturation point, chooses a curve's rates, and simulates them. */
#include "report/table.h"
#include "study/load/load.h"

#include <math.h>

/* The search ends when its bounds are this close, as a share of the upper. */
static const double PRECISION = 0.015;
/* The rates of a curve, as shares of the saturation point. */
static const double CURVE[] = {0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.95, 0.98, 1.1};

typedef struct {
    nv_load_study *load;
    const double *rates;
    cJSON *rows;           /* or NULL, for a probe of the search */
    nv_class_reading last; /* of the last rate */
} points;

static bool build(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                  nv_error *error)
{
    const points *batch = self;
    if (lost_gpus->count > 0)
        return nv_fail(error, NV_JOB_FAILED, "%s was lost, and a pattern cannot be rebuilt without it",
                       nv_device_name(batch->load->study.topology, lost_gpus->items[0]).text);
    nv_open_loop spec = batch->load->traffic;
    spec.offered = batch->rates[index];
    return nv_traffic_add_open_loop(traffic, &spec, error);
}

static void warn_of_hidden_events(nv_study *study, const nv_row *row)
{
    for (uint32_t i = 0; i < row->log.count && study->sim.faults.count > 0; i++)
        if (row->log.items[i].at_ps > 0 && row->log.items[i].at_ps < row->readings.items[0].warmup_ps) {
            nv_study_warn(study,
                          "a fault strikes during the warm-up, and the messages that it catches are not "
                          "measured; make 'at' later than the row's warmup_us");
            return;
        }
}

static bool take_row(void *self, uint32_t index, nv_row *row, nv_error *error)
{
    points *batch = self;
    nv_study *study = &batch->load->study;
    bool failed = row->failed;
    if (batch->rows || failed) {
        cJSON_AddItemToArray(cJSON_GetObjectItem(study->document, "results"),
                             nv_load_row_json(batch->load, batch->rates[index], row));
        nv_study_warn_all(study, &row->warnings);
    }
    if (failed) {
        *error = nv_job_failure_error(&row->failure);
        nv_fail_in(error, "at a load of %g", batch->rates[index]);
    } else {
        batch->last = row->readings.items[0].all;
        warn_of_hidden_events(study, row);
    }
    nv_row_free(row);
    return !failed;
}

static bool simulate(points *batch, uint32_t count, nv_progress progress, nv_error *error)
{
    const nv_study *study = &batch->load->study;
    return nv_simulate(study->topology, &study->sim,
                       &(nv_batch){.count = count,
                                   .self = batch,
                                   .build = build,
                                   .take_row = take_row,
                                   .progress = progress,
                                   .warn_of_idle_settings = true},
                       error);
}

/* Narrows the range between a rate that is carried and one that is not. What an overloaded fabric accepts is
 * usually near the answer, so probes step down from there until one is carried. */
static bool find_saturation(nv_load_study *self, double *saturation, nv_error *error)
{
    nv_progress progress = nv_study_stage(&self->study, "finding saturation");
    double low = 0;
    double high = 1;
    double rate = 1;
    double accepted = 1, carried = 0; /* at `high` and at `low` */
    for (uint32_t probe = 0; high - low > PRECISION * high && high > 10 * NV_LEAST_RATE; probe++) {
        points batch = {.load = self, .rates = &rate};
        if (!simulate(&batch, 1, (nv_progress){0}, error))
            return false;
        nv_progress_report(progress, 1 - pow(0.7, probe + 1));
        if (batch.last.saturated) {
            high = rate;
            accepted = batch.last.accepted;
        } else {
            low = rate;
            carried = batch.last.accepted;
        }
        if (low == 0)
            rate = fmin(accepted, high) * (1 - PRECISION / 2 * pow(2, probe));
        else
            rate = probe == 1 ? low * (1 + PRECISION) : 0;
        if (rate <= low || rate >= high)
            rate = (low + high) / 2;
    }
    *saturation = fmax(fmin(fmax(accepted, carried), high), 10 * NV_LEAST_RATE);
    return true;
}

/* Three digits, so that a curve keeps its rates when the saturation point barely moves. */
static double rounded(double rate)
{
    double scale = pow(10, 2 - floor(log10(rate)));
    return round(rate * scale) / scale;
}

static bool simulate_curve(nv_load_study *self, cJSON *rows, double *saturation, nv_error *error)
{
    double chosen[NV_COUNT(CURVE)];
    points batch = {.load = self, .rates = self->rates.items, .rows = rows};
    uint32_t count = self->rates.count;
    if (count == 0) {
        if (!find_saturation(self, saturation, error))
            return false;
        for (; count < NV_COUNT(CURVE); count++)
            chosen[count] = fmin(rounded(CURVE[count] * *saturation), 1);
        batch.rates = chosen;
    }
    return simulate(&batch, count, nv_study_stage(&self->study, "simulating"), error);
}

bool nv_load_simulate(nv_load_study *self, nv_error *error)
{
    cJSON *document = self->study.document;
    double saturation = NAN;
    bool ok = simulate_curve(self, cJSON_AddArrayToObject(document, "results"), &saturation, error);
    nv_report_add_rounded(document, "saturation", saturation, 4);
    return ok || nv_study_keep_job_failure(&self->study, error);
}
