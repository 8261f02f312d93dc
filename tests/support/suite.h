/* What every Check program shares: it defines add_tests, and suite.c supplies main. */
#ifndef NV_TESTS_SUITE_H
#define NV_TESTS_SUITE_H

#include <check.h>
#include <math.h>

void add_tests(TCase *tests);

/* Fails unless `value` is within `share` (0.01 for 1%) of `expected`. */
#define assert_near(value, expected, share)                                                                  \
    ck_assert_double_eq_tol((double)(value), (double)(expected), fabs((double)(expected)) * (share))

#endif
