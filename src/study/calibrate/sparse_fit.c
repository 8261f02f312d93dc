/* Solves the bounded least-squares problem by coordinate descent, and searches for the unknowns to move. */
#include "study/calibrate/sparse_fit.h"

#include <math.h>
#include <string.h>

#define OUTLIER 0.03
/* Logs print times to four or five digits, so a smaller loss is no better. */
#define LOSS_FLOOR 0.0005

enum {
    REWEIGHTINGS = 6,
    SWEEPS = 300,
};

double nv_fit_loss(const double *errors, uint32_t rows)
{
    double sum = 0;
    for (uint32_t row = 0; row < rows; row++) {
        double size = fabs(errors[row]);
        sum += size < OUTLIER ? size * size : OUTLIER * (2 * size - OUTLIER);
    }
    return sqrt(sum / rows);
}

/* The Bayesian information criterion: an unknown must shrink the loss by more than chance would. */
double nv_fit_score(double loss, uint32_t moved, uint32_t rows)
{
    return log(loss + LOSS_FLOOR) + moved * fmax(log(rows) / (2.0 * rows), 0.05);
}

typedef struct {
    uint32_t count;
    uint32_t unknowns[NV_FIT_MAX_UNKNOWNS];
    double products[NV_FIT_MAX_UNKNOWNS][NV_FIT_MAX_UNKNOWNS];
    double gradients[NV_FIT_MAX_UNKNOWNS]; /* at no move */
} normal_equations;

/* Rows that `errors` shows to be outliers weigh less. */
static void weigh(const nv_linear_errors *model, const double *errors, normal_equations *equations)
{
    memset(equations->products, 0, sizeof equations->products);
    memset(equations->gradients, 0, sizeof equations->gradients);
    for (uint32_t row = 0; row < model->rows; row++) {
        double weight = OUTLIER / fmax(fabs(errors[row]), OUTLIER);
        for (uint32_t i = 0; i < equations->count; i++) {
            double slope = weight * model->slopes[equations->unknowns[i]][row];
            equations->gradients[i] += slope * model->offsets[row];
            for (uint32_t j = 0; j < equations->count; j++)
                equations->products[i][j] += slope * model->slopes[equations->unknowns[j]][row];
        }
    }
}

/* One unknown at a time, which keeps each within its bounds and copes with two that act alike. */
static void descend(const nv_linear_errors *model, const normal_equations *equations, double *moves)
{
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (uint32_t i = 0; i < equations->count; i++) {
            uint32_t unknown = equations->unknowns[i];
            double gradient = equations->gradients[i];
            for (uint32_t j = 0; j < equations->count; j++)
                gradient += equations->products[i][j] * moves[equations->unknowns[j]];
            if (equations->products[i][i] > 0)
                moves[unknown] = fmin(
                    fmax(moves[unknown] - gradient / equations->products[i][i], model->min_moves[unknown]),
                    model->max_moves[unknown]);
        }
    }
}

double nv_fit_chosen(const nv_linear_errors *model, uint32_t chosen, double *moves)
{
    normal_equations equations = {0};
    for (uint32_t unknown = 0; unknown < model->unknowns; unknown++) {
        moves[unknown] = 0;
        if (chosen >> unknown & 1)
            equations.unknowns[equations.count++] = unknown;
    }
    double errors[NV_FIT_MAX_ROWS] = {0};
    for (int pass = 0; pass < REWEIGHTINGS; pass++) {
        weigh(model, errors, &equations);
        descend(model, &equations, moves);
        for (uint32_t row = 0; row < model->rows; row++) {
            errors[row] = model->offsets[row];
            for (uint32_t i = 0; i < equations.count; i++)
                errors[row] += model->slopes[equations.unknowns[i]][row] * moves[equations.unknowns[i]];
        }
    }
    return nv_fit_loss(errors, model->rows);
}

static double score_of(const nv_linear_errors *model, uint32_t chosen)
{
    double moves[NV_FIT_MAX_UNKNOWNS];
    uint32_t count = (uint32_t)__builtin_popcount(chosen);
    if (count > (model->rows + 1) / 2)
        return INFINITY;
    return nv_fit_score(nv_fit_chosen(model, chosen, moves), count, model->rows);
}

/* From none, takes the best change of one or two unknowns until none helps. */
uint32_t nv_fit_choose(const nv_linear_errors *model)
{
    const double tie = 1e-3;
    uint32_t best = 0;
    double best_score = score_of(model, best);
    for (bool improved = true; improved;) {
        uint32_t from = best;
        for (uint32_t one = 0; one < model->unknowns; one++) {
            for (uint32_t other = 0; other <= one; other++) {
                uint32_t trial = from ^ (UINT32_C(1) << one | UINT32_C(1) << other);
                double score = score_of(model, trial);
                if (score < best_score - tie) {
                    best = trial;
                    best_score = score;
                }
            }
        }
        improved = best != from;
    }
    return best;
}
