/* The heap, the pool and the interner. */
#include "base/heap.h"
#include "base/intern.h"
#include "base/pool.h"
#include "base/random.h"
#include "support/suite.h"

#include <math.h>

START_TEST(a_heap_yields_the_least_key_and_the_oldest_among_equals)
{
    enum {
        COUNT = 600
    };
    NV_HEAP(uint32_t) heap = {0};
    int64_t keys[COUNT]; /* INT64_MAX once popped */
    for (uint32_t pushed = 0, step = 0; pushed < COUNT || heap.count > 0; step++) {
        if (pushed < COUNT && (heap.count == 0 || nv_hash(step) % 3 > 0)) {
            keys[pushed] = (int64_t)(nv_hash_more(1, step) % 20) - 10;
            NV_HEAP_PUSH(heap, keys[pushed], pushed);
            pushed++;
            continue;
        }
        uint32_t least = 0;
        for (uint32_t i = 0; i < pushed; i++)
            least = keys[i] < keys[least] ? i : least;
        ck_assert_int_eq(NV_HEAP_LEAST_KEY(heap), keys[least]);
        ck_assert_uint_eq(NV_HEAP_POP(heap), least);
        keys[least] = INT64_MAX;
    }
    ck_assert_int_eq(NV_HEAP_LEAST_KEY(heap), INT64_MAX);
    free(heap.items);
}
END_TEST

START_TEST(keys_of_numbers_keep_their_order)
{
    const double rising[] = {0, 1e-300, 0.5, 1, 3e7, INFINITY};
    for (size_t i = 1; i < NV_COUNT(rising); i++)
        ck_assert_int_lt(nv_heap_key_of(rising[i - 1]), nv_heap_key_of(rising[i]));
}
END_TEST

START_TEST(a_pool_reuses_the_item_released_last)
{
    NV_POOL(int) pool = {0};
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(NV_POOL_ADD(pool, 10 + i), i);
    NV_POOL_RELEASE(pool, 0);
    NV_POOL_RELEASE(pool, 2);
    ck_assert_uint_eq(NV_POOL_IN_USE(pool), 1);
    ck_assert_uint_eq(NV_POOL_TAKE(pool, 20), 2);
    ck_assert_uint_eq(NV_POOL_ADD(pool, 21), 0);
    ck_assert_uint_eq(NV_POOL_TAKE(pool, 22), 3);
    const int expected[] = {21, 11, 12, 22};
    for (uint32_t i = 0; i < pool.count; i++)
        ck_assert_int_eq(pool.items[i], expected[i]);
    NV_POOL_FREE(pool);
}
END_TEST

START_TEST(keys_that_collide_keep_their_own_numbers)
{
    /* The hash of a key is nv_hash_more over its size and then its words. Plant "a" where "b" belongs. */
    nv_interner interner = {0};
    uint64_t a = 1, b = 2;
    ck_assert_uint_eq(nv_intern(&interner, &a, sizeof a), 0);
    ck_assert_uint_eq(nv_map_get(&interner.by_hash, nv_hash_more(sizeof a, a)), 0);
    nv_map_put(&interner.by_hash, nv_hash_more(sizeof b, b), 0);
    ck_assert_uint_eq(nv_intern_find(&interner, &b, sizeof b), NV_NONE);
    ck_assert_uint_eq(nv_intern(&interner, &b, sizeof b), 1);
    ck_assert_uint_eq(nv_intern(&interner, NULL, 0), 2);
    ck_assert_uint_eq(nv_intern(&interner, &b, sizeof b), 1);
    ck_assert_uint_eq(nv_intern_find(&interner, &a, sizeof a), 0);
    ck_assert_uint_eq(nv_intern_find(&interner, "", 0), 2);
    nv_interner_free(&interner);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_heap_yields_the_least_key_and_the_oldest_among_equals);
    tcase_add_test(tests, keys_of_numbers_keep_their_order);
    tcase_add_test(tests, a_pool_reuses_the_item_released_last);
    tcase_add_test(tests, keys_that_collide_keep_their_own_numbers);
}
