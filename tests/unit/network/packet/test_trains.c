/* `train` against `packet` on seeded random machines and traffic. NVSIM_SEEDS asks for more than CI's share.
 */
#include "base/random.h"
#include "support/rig.h"
#include "support/suite.h"

static uint32_t between(nv_random *random, uint32_t low, uint32_t high)
{
    return low + nv_random_below(random, high - low + 1);
}

/* A tree with a few links more, so that there are cycles and equal paths. */
static void join_at_random(rig *bench, nv_random *random, uint32_t first, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = nv_random_below(random, i);
        rig_join(bench, first + i, first + parent, between(random, 1, 4));
    }
    for (uint32_t extra = nv_random_below(random, count); extra > 0 && count > 1; extra--) {
        uint32_t from = nv_random_below(random, count);
        uint32_t to = (from + between(random, 1, count - 1)) % count;
        rig_join(bench, first + from, first + to, between(random, 1, 3));
    }
}

/* With no switch it is a mesh whose GPUs relay. */
static rig *random_machine(nv_random *random)
{
    rig *bench = rig_create();
    uint32_t gpus = between(random, 3, 8);
    uint32_t switches = between(random, 0, 5);
    for (uint32_t i = 0; i < gpus + switches; i++)
        rig_add(bench, i < gpus ? NV_DEVICE_GPU : NV_DEVICE_NVSWITCH);
    join_at_random(bench, random, switches > 0 ? gpus : 0, switches > 0 ? switches : gpus);
    for (uint32_t gpu = 0; gpu < gpus && switches > 0; gpu++)
        for (uint32_t homes = between(random, 1, 2); homes > 0; homes--) {
            uint32_t home = gpus + nv_random_below(random, switches);
            rig_join(bench, gpu, home, between(random, 1, 4));
        }
    return bench;
}

static void add_random_flows(rig *bench, nv_random *random)
{
    uint32_t gpus = bench->topology.gpu_count;
    nv_engine engine = nv_random_below(random, 2) ? NV_ENGINE_SM : NV_ENGINE_COPY;
    for (uint32_t flows = between(random, 2, 16); flows > 0; flows--) {
        uint32_t from = nv_random_below(random, gpus);
        uint32_t to = (from + between(random, 1, gpus - 1)) % gpus;
        rig_flow *flow = rig_send(bench, from, to, between(random, 1 << 20, 32 << 20));
        flow->engine = engine;
        flow->start_ps = nv_random_below(random, 200) * NV_US;
        if (nv_random_below(random, 4) == 0)
            flow->message.rate_gbs = between(random, 20, 60);
    }
}

START_TEST(trains_finish_within_one_percent_of_packets)
{
    nv_random random = nv_random_stream((uint64_t)_i, "machine", 0);
    rig *bench = random_machine(&random);
    add_random_flows(bench, &random);
    int64_t packet_ps = rig_run(bench, NV_FIDELITY_PACKET, 1);
    assert_near(rig_run(bench, NV_FIDELITY_TRAIN, 1), packet_ps, 0.01);
    rig_free(bench);
}
END_TEST

void add_tests(TCase *tests)
{
    const char *seeds = getenv("NVSIM_SEEDS");
    tcase_add_loop_test(tests, trains_finish_within_one_percent_of_packets, 0,
                        seeds ? (int)strtol(seeds, NULL, 10) : 48);
}
