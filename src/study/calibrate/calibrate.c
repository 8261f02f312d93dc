/* Runs a calibration. Times are nearly linear in delays, in overheads and in the inverses of rates, between
 * the points where the bottleneck changes. So the fit measures each knob's slope, solves the linear problem,
 * and repeats. */
#include "study/calibrate/calibrate.h"

#include "study/calibrate/sparse_fit.h"

#include <math.h>
#include <string.h>

#define STEP_SHARE 0.2
#define GOOD_LOSS 0.0005
#define CLOSE_LOSS 0.01
/* The least fall in score that is worth another round of simulations. */
#define PROGRESS 0.03

enum {
    MAX_FITTED_POINTS = 48,
    MAX_ROUNDS = 4,
    MAX_REFINEMENTS = 4,
};

/* One candidate of the search: the knobs' values and the errors that they give. */
typedef struct {
    double values[NV_FIT_MAX_UNKNOWNS];
    double errors[NV_FIT_MAX_ROWS];
    double loss, score;
} position;

typedef struct {
    nv_calibration *calibration;
    const nv_knob *knobs;
    uint32_t knob_count, rows;
    bool sparse;
    uint32_t chosen; /* the knobs to move, or 0 for those that the linear model prefers */
    nv_progress progress;
    uint32_t trials;
    nv_linear_errors model;
    position best;
} fitter;

/* From a knob's value to the scale on which times are linear in it, and back. */
static double linear(const nv_knob *knob, double value)
{
    return nv_knob_is_rate(knob) ? 1 / value : value;
}

static nv_change change_to(const nv_knobs *knobs, const double *values)
{
    nv_change change = {0};
    for (uint32_t i = 0; i < knobs->count; i++)
        if (values[i] != knobs->items[i].original)
            NV_PUSH(change.settings,
                    nv_format("%s=%s", knobs->items[i].path, nv_knob_show(&knobs->items[i], values[i]).text));
    return change;
}

static uint32_t moved_knobs(const fitter *self, const position *at)
{
    uint32_t moved = 0;
    for (uint32_t i = 0; i < self->knob_count; i++)
        moved |= at->values[i] != self->knobs[i].original ? UINT32_C(1) << i : 0;
    return moved;
}

static void rate(const fitter *self, position *at)
{
    at->loss = nv_fit_loss(at->errors, self->rows);
    at->score = nv_fit_score(at->loss, self->sparse ? (uint32_t)__builtin_popcount(moved_knobs(self, at)) : 0,
                             self->rows);
}

/* Brings up to date the errors of the rows in the bit set. */
static bool evaluate(fitter *self, position *at, uint64_t rows, nv_error *error)
{
    nv_calibration *calibration = self->calibration;
    nv_progress_report(self->progress, 1 - exp(-++self->trials / (2.0 * self->knob_count + 8)));
    nv_indices points = {0};
    for (uint32_t row = 0; row < self->rows; row++)
        if (rows >> row & 1)
            NV_PUSH(points, calibration->fitted_points.items[row]);
    nv_change change = change_to(&calibration->knobs, at->values);
    nv_simulated_point simulated[NV_FIT_MAX_ROWS];
    bool ok = nv_measured_simulate(calibration->measured, &change, &points, simulated, NULL, (nv_progress){0},
                                   error);
    calibration->simulations += points.count;
    for (uint32_t row = 0, i = 0; ok && row < self->rows; row++) {
        if (rows >> row & 1) {
            at->errors[row] =
                simulated[i].time_us / calibration->measured->points.items[points.items[i]].time_us - 1;
            i++;
        }
    }
    rate(self, at);
    nv_change_free(&change);
    free(points.items);
    return ok;
}

/* A step in the direction that the knob's rows call for, unless a bound is in the way. */
static double stepped(const fitter *self, uint32_t index, double share)
{
    const nv_knob *knob = &self->knobs[index];
    double value = self->best.values[index], too_slow = 0;
    for (uint32_t row = 0; row < self->rows; row++)
        too_slow += knob->points >> row & 1 ? self->best.errors[row] : 0;
    double step = fmax(share * linear(knob, value), knob->min_step);
    double faster = nv_knob_round(knob, linear(knob, linear(knob, value) - step / (1 + share)));
    double slower = nv_knob_round(knob, linear(knob, linear(knob, value) + step));
    bool room_to_speed_up = fabs(linear(knob, faster) - linear(knob, value)) > step / 4;
    return (too_slow > 0 && room_to_speed_up) || slower == value ? faster : slower;
}

static bool measure_slope(fitter *self, uint32_t index, double share, nv_error *error)
{
    const nv_knob *knob = &self->knobs[index];
    position trial = self->best;
    trial.values[index] = stepped(self, index, share);
    double step = linear(knob, trial.values[index]) - linear(knob, self->best.values[index]);
    if (!evaluate(self, &trial, knob->points, error))
        return false;
    for (uint32_t row = 0; row < self->rows; row++)
        self->model.slopes[index][row] = step != 0 ? (trial.errors[row] - self->best.errors[row]) / step : 0;
    return true;
}

/* The linear model's moves count from the original values, so that it can also put a knob back. */
static void centre_model(fitter *self)
{
    memcpy(self->model.offsets, self->best.errors, sizeof self->model.offsets);
    for (uint32_t i = 0; i < self->knob_count; i++) {
        const nv_knob *knob = &self->knobs[i];
        double origin = linear(knob, knob->original);
        for (uint32_t row = 0; row < self->rows; row++)
            self->model.offsets[row] -=
                self->model.slopes[i][row] * (linear(knob, self->best.values[i]) - origin);
        self->model.min_moves[i] = fmin(linear(knob, knob->min), linear(knob, knob->max)) - origin;
        self->model.max_moves[i] = fmax(linear(knob, knob->min), linear(knob, knob->max)) - origin;
    }
}

/* Moves to the linear model's answer or, if that turns out worse, halfway there. */
static bool advance(fitter *self, nv_error *error)
{
    centre_model(self);
    double moves[NV_FIT_MAX_UNKNOWNS];
    nv_fit_chosen(&self->model, self->chosen ? self->chosen : nv_fit_choose(&self->model), moves);
    for (int halvings = 0; halvings < 2; halvings++) {
        position trial = self->best;
        uint64_t rows = 0;
        for (uint32_t i = 0; i < self->knob_count; i++) {
            const nv_knob *knob = &self->knobs[i];
            double from = linear(knob, self->best.values[i]), to = linear(knob, knob->original) + moves[i];
            trial.values[i] = nv_knob_round(knob, linear(knob, halvings ? (from + to) / 2 : to));
            rows |= trial.values[i] != self->best.values[i] ? knob->points : 0;
        }
        if (!evaluate(self, &trial, rows, error))
            return false;
        if (trial.score < self->best.score) {
            self->best = trial;
            break;
        }
    }
    return true;
}

static bool measure_and_advance(fitter *self, uint32_t knobs, double share, nv_error *error)
{
    for (uint32_t i = 0; i < self->knob_count; i++)
        if (knobs >> i & 1 && !measure_slope(self, i, share, error))
            return false;
    return advance(self, error);
}

/* Each round measures every knob, then refines those that moved, with smaller steps. */
static bool search(fitter *self, nv_error *error)
{
    for (int round = 0; round < MAX_ROUNDS && self->best.loss > GOOD_LOSS; round++) {
        double round_score = self->best.score, last_score = round_score;
        if (!measure_and_advance(self, UINT32_MAX, STEP_SHARE, error))
            return false;
        for (int i = 0;
             i < MAX_REFINEMENTS && self->best.loss > GOOD_LOSS && self->best.score < last_score - PROGRESS;
             i++) {
            last_score = self->best.score;
            if (!measure_and_advance(self, moved_knobs(self, &self->best), STEP_SHARE / 4, error))
                return false;
        }
        if (self->best.score > round_score - PROGRESS)
            break;
    }
    return true;
}

/* Of the knobs in the bit set, the one whose move changes the times most. */
static uint32_t weightiest(const fitter *self, uint32_t knobs)
{
    uint32_t best = (uint32_t)__builtin_ctz(knobs);
    double best_effect = 0;
    for (uint32_t i = 0; i < self->knob_count; i++) {
        const nv_knob *knob = &self->knobs[i];
        double move = linear(knob, self->best.values[i]) - linear(knob, knob->original), effect = 0;
        for (uint32_t row = 0; knobs >> i & 1 && row < self->rows; row++)
            effect += fabs(self->model.slopes[i][row] * move);
        if (effect > best_effect) {
            best = i;
            best_effect = effect;
        }
    }
    return best;
}

/* Knobs can end up cancelling each other across a change of bottleneck, which slopes do not show. So this
 * refits with only the weightiest, then the two weightiest, and so on, until one set scores better. */
static bool simplify(fitter *self, nv_error *error)
{
    const position whole = self->best;
    uint32_t moved = moved_knobs(self, &whole);
    while (__builtin_popcount(moved & ~self->chosen) > 1) {
        self->chosen |= UINT32_C(1) << weightiest(self, moved & ~self->chosen);
        uint64_t rows = 0;
        for (uint32_t i = 0; i < self->knob_count; i++) {
            if ((moved & ~self->chosen) >> i & 1) {
                self->best.values[i] = self->knobs[i].original;
                rows |= self->knobs[i].points;
            }
        }
        if (!evaluate(self, &self->best, rows, error) ||
            (self->best.loss > GOOD_LOSS && self->best.loss < 2 * CLOSE_LOSS &&
             !measure_and_advance(self, self->chosen, STEP_SHARE / 4, error)))
            return false;
        if (self->best.score < whole.score)
            return true;
        self->best = whole;
    }
    return true;
}

/* How many different sizes of its curve are above the point's. */
static uint32_t sizes_above(const nv_measured *measured, const nv_measured_point *point,
                            const bool *is_repeat)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < measured->points.count; i++)
        count += measured->points.items[i].curve == point->curve &&
                 measured->points.items[i].size_bytes > point->size_bytes && !is_repeat[i];
    return count;
}

/* Every other size of each curve, from its largest down; or every third, and so on, if those are too many. */
static nv_indices choose_points(const nv_measured *measured)
{
    const nv_measured_point *points = measured->points.items;
    bool *is_repeat = NV_NEW(bool, measured->points.count);
    uint32_t *places = NV_NEW(uint32_t, measured->points.count);
    for (uint32_t i = 0; i < measured->points.count; i++)
        for (uint32_t other = 0; other < i; other++)
            is_repeat[i] |=
                points[other].curve == points[i].curve && points[other].size_bytes == points[i].size_bytes;
    for (uint32_t i = 0; i < measured->points.count; i++)
        places[i] = sizes_above(measured, &points[i], is_repeat);

    nv_indices chosen = {0};
    uint32_t stride = NV_MAX(2, (measured->points.count + MAX_FITTED_POINTS - 1) / MAX_FITTED_POINTS);
    for (uint32_t i = 0; i < measured->points.count && chosen.count < NV_FIT_MAX_ROWS; i++)
        if (points[i].size_bytes > 0 && places[i] % stride == 0)
            NV_PUSH(chosen, i);
    free(is_repeat);
    free(places);
    return chosen;
}

static bool simulate_all(nv_calibration *calibration, const nv_change *change, nv_simulated_point *simulated,
                         nv_error *error)
{
    nv_indices points = {0};
    for (uint32_t point = 0; point < calibration->measured->points.count; point++)
        NV_PUSH(points, point);
    calibration->simulations += points.count;
    bool ok = nv_measured_simulate(calibration->measured, change, &points, simulated, &calibration->warnings,
                                   (nv_progress){0}, error);
    free(points.items);
    return ok;
}

static void warn_of_knobs(const fitter *self)
{
    for (uint32_t i = 0; i < self->knob_count; i++) {
        const nv_knob *knob = &self->knobs[i];
        bool has_effect = false;
        for (uint32_t row = 0; row < self->rows; row++)
            has_effect |= self->model.slopes[i][row] != 0;
        if (knob->fitted != knob->original && (knob->fitted == knob->min || knob->fitted == knob->max) &&
            knob->fitted > 0)
            NV_PUSH(self->calibration->warnings,
                    nv_format(
                        "%s stopped at its bound of %s; if something is broken, `nvsim compare` may name it",
                        knob->path, nv_knob_show(knob, knob->fitted).text));
        else if (!self->sparse && !has_effect &&
                 self->calibration->simulations > self->calibration->measured->points.count)
            NV_PUSH(self->calibration->warnings, nv_format("%s has no effect on these rows", knob->path));
    }
}

static bool fit(nv_calibration *calibration, bool sparse, nv_progress progress, nv_error *error)
{
    fitter *self = NV_NEW(fitter, 1);
    *self = (fitter){.calibration = calibration,
                     .knobs = calibration->knobs.items,
                     .knob_count = calibration->knobs.count,
                     .rows = calibration->fitted_points.count,
                     .sparse = sparse,
                     .chosen = sparse ? 0 : UINT32_MAX,
                     .progress = progress};
    self->model.rows = self->rows;
    self->model.unknowns = self->knob_count;
    for (uint32_t i = 0; i < self->knob_count; i++)
        self->best.values[i] = self->knobs[i].original;
    for (uint32_t row = 0; row < self->rows; row++) {
        uint32_t point = calibration->fitted_points.items[row];
        self->best.errors[row] =
            calibration->before[point].time_us / calibration->measured->points.items[point].time_us - 1;
    }
    rate(self, &self->best);

    bool ok = search(self, error) && (!sparse || self->best.loss > CLOSE_LOSS || simplify(self, error));
    for (uint32_t i = 0; i < self->knob_count; i++)
        calibration->knobs.items[i].fitted = self->best.values[i];
    warn_of_knobs(self);
    nv_change change = change_to(&calibration->knobs, self->best.values);
    calibration->after =
        nv_copy(calibration->before, calibration->measured->points.count, sizeof *calibration->before);
    ok = ok && (change.settings.count == 0 || simulate_all(calibration, &change, calibration->after, error));
    nv_change_free(&change);
    free(self);
    return ok;
}

bool nv_calibrate(const nv_measured *measured, const nv_strings *paths, nv_progress progress,
                  nv_calibration *calibration, nv_error *error)
{
    *calibration = (nv_calibration){.measured = measured,
                                    .fitted_points = choose_points(measured),
                                    .before = NV_NEW(nv_simulated_point, measured->points.count)};
    if (calibration->fitted_points.count == 0)
        return nv_fail(error, NV_BAD_INPUT, "every row is of size 0, so there is nothing to fit to");
    return simulate_all(calibration, NULL, calibration->before, error) &&
           nv_knobs_find(calibration, paths, error) && fit(calibration, paths->count == 0, progress, error);
}

void nv_calibration_free(nv_calibration *calibration)
{
    for (uint32_t i = 0; i < calibration->knobs.count; i++)
        free(calibration->knobs.items[i].path);
    free(calibration->knobs.items);
    free(calibration->fitted_points.items);
    free(calibration->before);
    free(calibration->after);
    nv_strings_free(&calibration->warnings);
}
