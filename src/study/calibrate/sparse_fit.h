/* Bounded least squares that moves as few unknowns as it can. Simulation parameters overlap in their effects,
 * so a plain fit would spread one real change over all of them. */
#ifndef NV_STUDY_CALIBRATE_SPARSE_FIT_H
#define NV_STUDY_CALIBRATE_SPARSE_FIT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NV_FIT_MAX_UNKNOWNS = 32,
    NV_FIT_MAX_ROWS = 64,
};

/* Row r's error is offsets[r] + the sum over u of slopes[u][r] * moves[u]. Errors are shares: 0.01 is 1%. */
typedef struct {
    uint32_t rows, unknowns;
    double offsets[NV_FIT_MAX_ROWS];
    double slopes[NV_FIT_MAX_UNKNOWNS][NV_FIT_MAX_ROWS];
    double min_moves[NV_FIT_MAX_UNKNOWNS], max_moves[NV_FIT_MAX_UNKNOWNS]; /* on either side of 0 */
} nv_linear_errors;

/* Like a root mean square, but an error beyond a few percent counts only linearly, since single measured
 * points jump. */
double nv_fit_loss(const double *errors, uint32_t rows);

/* The loss, with a charge for each unknown moved. */
double nv_fit_score(double loss, uint32_t moved, uint32_t rows);

/* The best moves of the unknowns in the bit set `chosen`, with the others 0. Returns their loss. */
double nv_fit_chosen(const nv_linear_errors *model, uint32_t chosen, double *moves);

/* The set of unknowns that scores best. Of two that serve equally, the earlier is taken. */
uint32_t nv_fit_choose(const nv_linear_errors *model);

#endif
