/* A job's clock, and the simulated slowdown of a damaged fabric. */
#include "study/availability/clock.h"
#include "study/availability/damage.h"
#include "support/graphs.h"

static const nv_availability_plan plan = {.checkpoint_cost_s = 10, .restart_cost_s = 50};

static void apply_at(nv_job_clock *clock, double at_s, nv_impact impact)
{
    nv_job_clock_advance(clock, at_s);
    nv_job_clock_apply(clock, &impact);
}

START_TEST(a_rollback_loses_the_work_since_the_last_whole_checkpoint)
{
    nv_job_clock clock = nv_job_clock_start(&plan, 100);
    nv_impact rollback = {NV_IMPACT_ROLLBACK, NV_HAZARD_GPU, .capacity = 1, .speed = 1};
    apply_at(&clock, 325, rollback); /* halfway through the third checkpoint */
    apply_at(&clock, 345, rollback); /* during the restart, which begins again */
    nv_job_clock_advance(&clock, 425);
    assert_near(clock.lost_s[NV_LOSS_LOST_WORK], 100, 1e-12);
    assert_near(clock.lost_s[NV_LOSS_CHECKPOINTS], 25, 1e-12);
    assert_near(clock.lost_s[NV_LOSS_RESTARTS], 70, 1e-12);
    assert_near(clock.lost_by_hazard_s[NV_HAZARD_GPU], 170, 1e-12);
    assert_near(nv_job_clock_goodput(&clock), 230.0 / 425, 1e-12);
}
END_TEST

START_TEST(pauses_planned_stops_and_slow_running_lose_no_work)
{
    nv_job_clock clock = nv_job_clock_start(&plan, 1000);
    apply_at(&clock, 100, (nv_impact){NV_IMPACT_PAUSE, NV_HAZARD_LINK, 5, .capacity = 1, .speed = 0.8});
    apply_at(&clock, 205, (nv_impact){NV_IMPACT_PLANNED_STOP, NV_HAZARD_GPU, .capacity = 0, .speed = 1});
    apply_at(&clock, 300, (nv_impact){.capacity = 0.5, .speed = 1});
    nv_job_clock_advance(&clock, 450);
    assert_near(clock.lost_s[NV_LOSS_PAUSES], 5, 1e-12);
    assert_near(clock.lost_s[NV_LOSS_DEGRADED], 20, 1e-12);
    assert_near(clock.lost_s[NV_LOSS_MAINTENANCE], 60, 1e-12);
    assert_near(clock.lost_s[NV_LOSS_WAITING], 85, 1e-12);
    assert_near(clock.lost_s[NV_LOSS_FEWER_GPUS], 50, 1e-12);
    assert_near(nv_job_clock_goodput(&clock), (100 + 80 + 50) / 450.0, 1e-12);
}
END_TEST

START_TEST(best_interval_agrees_with_daly)
{
    static const double costs_s[] = {10, 60, 300}, daly_s[] = {465, 1116, 2389};
    assert_near(nv_daly_interval_s(11124, costs_s[_i]), daly_s[_i], 0.001);
    assert_near(nv_best_interval_s(11124, costs_s[_i]), daly_s[_i], 0.002);
}
END_TEST

static double slowdown_of(nv_damage *damage, nv_tier tier)
{
    double slowdowns[NV_TIER_COUNT];
    nv_error error = {0};
    ck_assert_msg(nv_damage_slowdowns(damage, slowdowns, &error), "%s", error.message);
    return slowdowns[tier];
}

/* On slow lanes the links are the limit, so time follows the worst GPU's live lanes. */
START_TEST(damaged_domains_are_simulated_once_for_each_state)
{
    machine opened = open_machine("dgx_h100", "nvlink.lane_gbps=10");
    nv_inventory inventory;
    nv_inventory_take(opened.topology, &inventory);
    nv_damage *damage = nv_damage_create(&inventory, 1);
    uint32_t first = link_called(opened.topology, "gpu0/link0"),
             other = link_called(opened.topology, "gpu5/link7");
    nv_damage_change(damage, NV_PART_LINK, first, 1);
    assert_near(slowdown_of(damage, NV_TIER_NVLINK), 18.0 / 17, 0.01);
    nv_damage_change(damage, NV_PART_LINK, first, -1);
    ck_assert_double_eq(slowdown_of(damage, NV_TIER_NVLINK), 1);
    nv_damage_change(damage, NV_PART_LINK, other, 1);
    assert_near(slowdown_of(damage, NV_TIER_NVLINK), 18.0 / 17, 0.01);
    ck_assert_uint_eq(nv_damage_simulations(damage), 2);

    nv_damage_reset(damage);
    nv_damage_change(damage, NV_PART_HALF_LINK, first, 1);
    assert_near(slowdown_of(damage, NV_TIER_NVLINK), 36.0 / 35, 0.01);
    nv_damage_change(damage, NV_PART_SWITCH, device_named(opened, "nvswitch0"), 1);
    assert_near(slowdown_of(damage, NV_TIER_NVLINK), 18.0 / 13, 0.01);
    nv_damage_free(damage);
    nv_inventory_free(&inventory);
    close_machine(opened);
}
END_TEST

/* 64 nodes have two leaves on each rail, and a leaf's 32 GPUs fill its 32 uplinks. */
START_TEST(a_leaf_with_half_its_uplinks_takes_twice_as_long)
{
    machine opened = open_machine("cluster_h100_ib", "nodes=64");
    nv_inventory inventory;
    nv_inventory_take(opened.topology, &inventory);
    ck_assert_uint_eq(inventory.domain_count, 64);
    ck_assert_uint_eq(inventory.nics.count, 512);
    nv_damage *damage = nv_damage_create(&inventory, 1);
    uint32_t leaf = device_named(opened, "leaf0"), uplinks = 0;
    for (uint32_t i = 0; i < nv_device_at(opened.topology, leaf).link_count; i++) {
        uint32_t link = nv_device_link(nv_device_at(opened.topology, leaf), i);
        if (inventory.levels[nv_link_peer(nv_link_at(opened.topology, link), leaf)] == 2 && uplinks++ < 16)
            nv_damage_change(damage, NV_PART_LINK, link, 1);
    }
    ck_assert_uint_eq(uplinks, 32);
    assert_near(slowdown_of(damage, NV_TIER_NETWORK), 2, 0.03);
    ck_assert_double_eq(slowdown_of(damage, NV_TIER_NVLINK), 1);
    nv_damage_free(damage);
    nv_inventory_free(&inventory);
    close_machine(opened);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_rollback_loses_the_work_since_the_last_whole_checkpoint);
    tcase_add_test(tests, pauses_planned_stops_and_slow_running_lose_no_work);
    tcase_add_loop_test(tests, best_interval_agrees_with_daly, 0, 3);
    tcase_add_test(tests, damaged_domains_are_simulated_once_for_each_state);
    tcase_add_test(tests, a_leaf_with_half_its_uplinks_takes_twice_as_long);
}
