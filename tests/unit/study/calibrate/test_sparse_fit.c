#include "study/calibrate/sparse_fit.h"
#include "support/suite.h"

/* Unknowns 1, x, x again and x squared, at x = 0.1 to 1.2, against the data 0.2 + 0.5 x. */
static nv_linear_errors line_model(void)
{
    nv_linear_errors model = {
        .rows = 12, .unknowns = 4, .min_moves = {-1, -1, -1, -1}, .max_moves = {1, 1, 1, 1}};
    for (uint32_t row = 0; row < model.rows; row++) {
        double x = 0.1 * (row + 1);
        model.offsets[row] = -(0.2 + 0.5 * x);
        model.slopes[0][row] = 1;
        model.slopes[1][row] = model.slopes[2][row] = x;
        model.slopes[3][row] = x * x;
    }
    return model;
}

START_TEST(it_moves_only_what_the_data_needs)
{
    nv_linear_errors model = line_model();
    double moves[4];
    ck_assert_uint_eq(nv_fit_choose(&model), 0x3);
    ck_assert_double_lt(nv_fit_chosen(&model, 0x3, moves), 1e-9);
    assert_near(moves[0], 0.2, 1e-6);
    assert_near(moves[1], 0.5, 1e-6);
    ck_assert(moves[2] == 0 && moves[3] == 0);
}

START_TEST(a_point_that_jumps_is_not_chased)
{
    /* Least squares would lift the line by a twelfth of the jump, 0.08. */
    nv_linear_errors model = line_model();
    model.offsets[5] -= 1;
    double moves[4];
    nv_fit_chosen(&model, 0x3, moves);
    ck_assert_double_eq_tol(moves[0], 0.2, 0.01);
}

START_TEST(bounds_hold)
{
    nv_linear_errors model = line_model();
    model.max_moves[1] = 0.3;
    double moves[4];
    nv_fit_chosen(&model, 0x3, moves);
    ck_assert_double_eq(moves[1], 0.3);
    /* The constant makes up for the missing slope at the mean x, 0.65. */
    assert_near(moves[0], 0.2 + 0.2 * 0.65, 0.01);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_moves_only_what_the_data_needs);
    tcase_add_test(tests, a_point_that_jumps_is_not_chased);
    tcase_add_test(tests, bounds_hold);
}
