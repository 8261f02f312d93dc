/* Random fault schedules on every shipped machine: each run delivers every byte exactly once, which the
 * fabric's audit and the traffic's data check prove, or fails with its cause.
 *
 * NVSIM_FAULT_RUNS sets the number of runs, and NVSIM_FAULT_SEED picks other schedules. A run that goes wrong
 * is printed as the command that repeats it; with NVSIM_FAULT_VERBOSE set, every run is. */
#include "base/random.h"
#include "hardware/shipped.h"
#include "sim/faults/fault.h"
#include "sim/simulate.h"
#include "support/suite.h"
#include "workload/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Bringing a machine up takes some ten times as long. */
#ifdef __SANITIZE_ADDRESS__
#define DEFAULT_RUNS 40
#define LARGEST_MACHINE_LINKS 2000
#else
#define DEFAULT_RUNS 400
#define LARGEST_MACHINE_LINKS UINT32_MAX
#endif

#define PICK(random, ...)                                                                                    \
    ((const char *[]){__VA_ARGS__})[nv_random_below(random, NV_COUNT(((const char *[]){__VA_ARGS__})))]

typedef struct {
    const char *machine;
    nv_random random;
    nv_strings settings;
    nv_topology *topology;
    nv_sim_options options;
    nv_collective collective;
    uint32_t scale;
    nv_indices devices;
    nv_row row;
} trial;

static bool chance(trial *self, double share)
{
    return nv_random_uniform(&self->random) < share;
}

static void choose_policies(trial *self)
{
    static const struct {
        double share;
        const char *setting;
    } choices[] = {
        {0.3, "recovery.lane_policy=half"},       {0.2, "recovery.lane_policy=spare"},
        {0.4, "recovery.loss_policy=rebuild"},    {0.3, "recovery.monitor_drain=on"},
        {0.1, "recovery.recalibration=off"},      {0.1, "recovery.retraining=off"},
        {0.05, "recovery.isolation=off"},         {0.5, "recovery.detect_time=6us"},
        {0.5, "recovery.drain_time=1us"},         {0.5, "recovery.retrain_time=15us"},
        {0.5, "recovery.recalibration_time=3us"}, {0.5, "recovery.monitor_interval=2us"},
        {0.5, "recovery.rebuild_time=10us"},
    };
    for (size_t i = 0; i < NV_COUNT(choices); i++)
        if (chance(self, choices[i].share))
            nv_strings_add(&self->settings, choices[i].setting);
}

/* Up to eight GPUs, neighbours or spread over the machine. */
static void choose_traffic(trial *self)
{
    const nv_topology *topology = self->topology;
    uint32_t wanted = 2U << nv_random_below(&self->random, 3);
    nv_collective_kind kind = nv_random_below(&self->random, NV_COLLECTIVE_COUNT);
    uint32_t count = kind == NV_P2P ? 2 : NV_MIN(wanted, topology->gpu_count);
    uint32_t stride = chance(self, 0.5) ? 1 : 1 + nv_random_below(&self->random, topology->gpu_count / count);
    for (uint32_t rank = 0; rank < count; rank++)
        NV_PUSH(self->devices, topology->gpus[rank * stride]);
    self->collective = (nv_collective){.kind = kind, .devices = self->devices.items, .rank_count = count};
    self->collective.size_bytes = UINT64_C(16384) << nv_random_below(&self->random, 8);
    self->options.fidelity = NV_FIDELITY_PACKET + nv_random_below(&self->random, 3);
    /* Now and then a run long enough for periods to be skipped, with its faults spread out to match. */
    self->scale = self->options.fidelity != NV_FIDELITY_PACKET && chance(self, 0.2) ? 64 : 1;
    self->collective.size_bytes *= self->scale;
    self->options.seed = nv_random_below(&self->random, 1000);
    self->options.check = NV_CHECK_ON;
}

/* A short walk from a GPU in use, so that most faults strike something that matters. */
static uint32_t choose_link(trial *self, uint32_t *device)
{
    const nv_topology *topology = self->topology;
    *device = self->devices.items[nv_random_below(&self->random, self->devices.count)];
    uint32_t link = 0;
    do {
        nv_device at = nv_device_at(topology, *device);
        link = nv_device_link(at, chance(self, 0.2) ? at.link_count - 1
                                                    : nv_random_below(&self->random, at.link_count));
        *device = nv_link_peer(nv_link_at(topology, link), *device);
    } while (chance(self, 0.4));
    return link;
}

static void add_target(trial *self, nv_fault_kind kind, nv_text *spec)
{
    const nv_topology *topology = self->topology;
    uint32_t device = 0;
    uint32_t link = choose_link(self, &device);
    for (int tries = 0;
         kind == NV_FAULT_SWITCH_DOWN && !nv_device_is_switch(nv_device_at(topology, device).kind); tries++) {
        if (tries == 100) {
            kind = NV_FAULT_LINK_DOWN;
            break;
        }
        link = choose_link(self, &device);
    }
    nv_text_add(spec, "%s,on=", nv_fault_kind_names[kind]);
    if (kind == NV_FAULT_GPU_DOWN)
        device = topology->gpus[nv_random_below(&self->random, NV_MIN(topology->gpu_count, 8))];
    if (kind == NV_FAULT_GPU_DOWN || kind == NV_FAULT_SWITCH_DOWN || chance(self, 0.15)) {
        nv_text_add(spec, "%s", nv_device_name(topology, device).text);
        return;
    }
    nv_link_name(topology, link, spec);
    if (kind <= NV_FAULT_LANE_DOWN && chance(self, 0.5))
        nv_text_add(spec, "/lane%u", nv_random_below(&self->random, nv_link_at(topology, link).spec->lanes));
}

static void add_fault(trial *self)
{
    nv_random *random = &self->random;
    nv_fault_kind kind = nv_random_below(random, NV_FAULT_GPU_DOWN + 1);
    if (kind == NV_FAULT_GPU_DOWN && chance(self, 0.5))
        kind = NV_FAULT_BER;
    nv_text spec = {0};
    add_target(self, kind, &spec);
    if (chance(self, 0.75))
        nv_text_add(&spec, ",at=%uns",
                    nv_random_below(random, chance(self, 0.7) ? 15000 : 60000) * self->scale);
    if (chance(self, 0.5))
        nv_text_add(&spec, ",for=%s", PICK(random, "50ns", "2us", "10us", "1ms", "200ms"));
    if (kind == NV_FAULT_BER)
        nv_text_add(
            &spec, ",rate=%s",
            PICK(random, "0", "1e-6", "1e-4", "1e-3", "2e-3", "0.01", "0.5", "1e-6,to=0.1,over=20us"));
    if (kind == NV_FAULT_BURST)
        nv_text_add(&spec, "%s", PICK(random, "", ",gap=1e5", ",rate=0.5,length=1e6,gap=1e6"));
    if (kind == NV_FAULT_LINK_FLAP)
        nv_text_add(&spec, "%s", PICK(random, "", ",rate=1e5,outage=1us", ",rate=1e6,outage=8us"));
    nv_strings_add(&self->options.faults, spec.chars);
    nv_text_free(&spec);
}

static bool build(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                  nv_error *error)
{
    (void)index;
    nv_collective collective = ((trial *)self)->collective;
    uint32_t devices[8];
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < collective.rank_count; rank++) {
        bool lost = false;
        for (uint32_t i = 0; i < lost_gpus->count; i++)
            lost |= lost_gpus->items[i] == collective.devices[rank];
        if (!lost)
            devices[count++] = collective.devices[rank];
    }
    if (count < 2)
        return nv_fail(error, NV_JOB_FAILED, "too many GPUs were lost");
    collective.devices = devices;
    collective.rank_count = count;
    return nv_traffic_add_wave(traffic, &(nv_wave){collective, 1}, 1, error);
}

static bool keep_row(void *self, uint32_t index, nv_row *row, nv_error *error)
{
    (void)index, (void)error;
    ((trial *)self)->row = *row;
    return true;
}

static void print_command(const trial *self, const char *complaint)
{
    printf("nvsim run %s --collective %s --sizes %" PRIu64 " --fidelity %s --seed %" PRIu64 " --gpus ",
           self->machine, nv_collective_names[self->collective.kind], self->collective.size_bytes,
           nv_fidelity_names[self->options.fidelity], self->options.seed);
    for (uint32_t rank = 0; rank < self->devices.count; rank++)
        printf("%s%u", rank > 0 ? "," : "", nv_device_at(self->topology, self->devices.items[rank]).number);
    for (uint32_t i = 0; i < self->settings.count; i++)
        printf(" --set %s", self->settings.items[i]);
    for (uint32_t i = 0; i < self->options.faults.count; i++)
        printf(" --fault %s", self->options.faults.items[i]);
    printf("\n    %s\n", complaint);
    fflush(stdout);
}

/* What is wrong with the row, or NULL. A stall with isolation on means that traffic was left waiting on a
 * link that the fabric manager should have routed around. */
static const char *find_complaint(const trial *self)
{
    const nv_row *row = &self->row;
    if (row->failed) {
        bool named = strstr(row->failure.cause, "lost") || strstr(row->failure.cause, "down: ") ||
                     strstr(row->failure.cause, "dead: ") || strstr(row->failure.cause, "cannot be rebuilt");
        bool stuck = strstr(row->failure.cause, "stalled") && self->topology->recovery.isolation;
        return named && !stuck ? NULL : row->failure.cause;
    }
    if (row->outcomes.count != 1 || row->outcomes.items[0].wrong > 0)
        return "wrong data";
    return row->time_ps > 0 && row->total.payload_bytes > 0 ? NULL : "nothing moved";
}

typedef struct {
    uint32_t finished, failed, wrong;
} score;

static void run_trial(const char *machine, nv_random random, score *total)
{
    trial self = {.machine = machine, .random = random};
    choose_policies(&self);
    nv_error error;
    self.topology = nv_topology_load(machine, &self.settings, &error);
    ck_assert_msg(self.topology, "%s", error.message);
    choose_traffic(&self);
    for (uint32_t count = 1 + nv_random_below(&self.random, 4); count > 0; count--)
        add_fault(&self);

    if (getenv("NVSIM_FAULT_VERBOSE"))
        print_command(&self, "");
    nv_batch batch = {.count = 1, .self = &self, .build = build, .take_row = keep_row};
    bool ran = nv_simulate(self.topology, &self.options, &batch, &error);
    /* Flows refuse by name what they cannot model. */
    bool refused = !ran && error.status == NV_BAD_INPUT && strstr(error.message, "--fidelity flow");
    if (refused) {
        self.options.fidelity = NV_FIDELITY_TRAIN;
        ran = nv_simulate(self.topology, &self.options, &batch, &error);
    }
    const char *complaint = ran ? find_complaint(&self) : error.message;
    if (complaint)
        print_command(&self, complaint);
    total->wrong += complaint != NULL;
    total->failed += !complaint && self.row.failed;
    total->finished += !complaint && !self.row.failed;

    nv_row_free(&self.row);
    nv_strings_free(&self.settings);
    nv_strings_free(&self.options.faults);
    free(self.devices.items);
    nv_topology_free(self.topology);
}

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* A run's time goes into bringing the links up, so small machines get more of the runs. */
static double weigh(const char *machine)
{
    nv_error error;
    nv_topology *topology = nv_topology_load(machine, NULL, &error);
    ck_assert_msg(topology, "%s", error.message);
    uint32_t link_count = topology->link_count;
    nv_topology_free(topology);
    return link_count < LARGEST_MACHINE_LINKS ? 1.0 / (link_count + 500) : 0;
}

START_TEST(every_run_delivers_or_names_its_cause)
{
    nv_strings machines = {0};
    nv_shipped_machines(&machines);
    double *weights = NV_NEW(double, machines.count);
    double total_weight = 0;
    for (uint32_t i = 0; i < machines.count; i++)
        total_weight += weights[i] = weigh(machines.items[i]);

    double runs = (double)from_environment("NVSIM_FAULT_RUNS", DEFAULT_RUNS);
    uint64_t seed = from_environment("NVSIM_FAULT_SEED", 1);
    score total = {0};
    for (uint32_t i = 0; i < machines.count; i++)
        for (uint32_t run = 0; run < runs * weights[i] / total_weight; run++)
            run_trial(machines.items[i], nv_random_stream(seed, machines.items[i], run), &total);
    printf("%u runs finished, %u failed with their cause, %u went wrong\n", total.finished, total.failed,
           total.wrong);
    fflush(stdout);
    free(weights);
    nv_strings_free(&machines);
    ck_assert_uint_eq(total.wrong, 0);
    ck_assert_uint_gt(total.finished, total.failed);
    ck_assert_uint_gt(total.failed, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    if (getenv("NVSIM_FAULT_RUNS"))
        tcase_set_timeout(tests, 0);
    tcase_add_test(tests, every_run_delivers_or_names_its_cause);
}
