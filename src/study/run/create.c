/* Fits a run's configuration to its machine, and refuses what cannot be run. */
#include "study/run/run.h"

#include "base/text/suggest.h"
#include "base/units.h"
#include "collective/msccl/msccl.h"
#include "sim/faults/fault.h"
#include "study/run/matrix.h"
#include "study/run/nccl_tests.h"
#include "workload/graph.h"

enum {
    FLOAT,
    DOUBLE,
    HALF,
    BFLOAT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    INT8,
    UINT8,
    F8E4M3,
    F8E5M2,
    ALL_TYPES
};

enum {
    SUM,
    MIN,
    MAX,
    PROD,
    AVG
};

const char *const nv_datatype_names[] = {"float",  "double", "half",  "bfloat16", "int32",  "uint32", "int64",
                                         "uint64", "int8",   "uint8", "f8e4m3",   "f8e5m2", "all",    NULL};
const char *const nv_op_names[] = {"sum", "min", "max", "prod", "avg", "mulsum", "all", NULL};

uint32_t nv_datatype_bytes(uint32_t datatype)
{
    static const uint32_t bytes[] = {
        [FLOAT] = 4,  [DOUBLE] = 8, [HALF] = 2,  [BFLOAT16] = 2, [INT32] = 4,  [UINT32] = 4,   [INT64] = 8,
        [UINT64] = 8, [INT8] = 1,   [UINT8] = 1, [F8E4M3] = 1,   [F8E5M2] = 1, [ALL_TYPES] = 4};
    return bytes[datatype];
}

bool nv_switch_can_reduce(uint32_t datatype, uint32_t op)
{
    if (datatype == FLOAT || datatype == DOUBLE)
        return op == SUM;
    return nv_datatype_bytes(datatype) > 1 && (op == SUM || op == MIN || op == MAX);
}

static bool reduces(nv_collective_kind kind)
{
    return nv_collectives[kind].reduces;
}

static bool includes(const nv_run_config *config, bool (*is_wanted)(nv_collective_kind))
{
    for (uint32_t i = 0; i < config->collectives.count; i++)
        if (is_wanted(config->collectives.items[i]))
            return true;
    return false;
}

static bool is_p2p(nv_collective_kind kind)
{
    return kind == NV_P2P;
}

static bool is_alltoall(nv_collective_kind kind)
{
    return kind == NV_ALLTOALL;
}

/* Whether NCCL has symmetric kernels for the run's reduction. */
static bool sums_floats(const nv_run_config *config)
{
    uint32_t datatype = config->datatype;
    return (config->op == SUM || config->op == AVG) &&
           (datatype == FLOAT || datatype == HALF || datatype == BFLOAT16 || datatype >= F8E4M3);
}

nv_collective nv_run_collective(const nv_run *run, uint32_t index)
{
    const nv_run_config *config = run->config;
    nv_collective_kind kind = config->collectives.items[index / config->sizes_bytes.count];
    uint64_t size_bytes = config->sizes_bytes.items[index % config->sizes_bytes.count];
    /* As with NCCL_ALGO and NCCL_PROTO, plain sends in the same run are left to choose for themselves. */
    bool choice_applies =
        nv_collective_has_algorithms(kind) || !includes(config, nv_collective_has_algorithms);
    nv_proto proto = config->msccl && config->proto == NV_PROTO_AUTO ? config->msccl->proto : config->proto;
    nv_algo algo = config->msccl ? NV_ALGO_MSCCL : config->algo;
    return (nv_collective){
        .kind = kind,
        .devices = is_p2p(kind) ? run->p2p_devices : run->group_devices,
        .rank_count = is_p2p(kind) ? 2 : run->rank_count / run->group_count,
        .size_bytes = size_bytes - (is_p2p(kind) ? 0 : size_bytes % nv_datatype_bytes(config->datatype)),
        .algo = choice_applies ? algo : NV_ALGO_AUTO,
        .proto = choice_applies ? proto : NV_PROTO_AUTO,
        .root = nv_collectives[kind].rooted ? config->root : 0,
        .read = is_p2p(kind) && config->read,
        .shares = is_alltoall(kind) ? run->shares : NULL,
        .skew = is_alltoall(kind) ? config->skew : 0,
        .even_share = run->even_share,
        .graph = config->graph_launches > 0,
        .symmetric = config->registration == NV_BUFFERS_SYMMETRIC && (!reduces(kind) || sums_floats(config)),
        .gpu_reduces = reduces(kind) && !nv_switch_can_reduce(config->datatype, config->op),
        .msccl = config->msccl,
    };
}

static bool choose_gpus(nv_run *run, nv_error *error)
{
    const nv_indices *gpus = &run->config->gpus;
    const nv_topology *topology = run->topology;
    run->rank_count = gpus->count > 0 ? gpus->count : topology->gpu_count;
    run->gpu_devices = NV_NEW(uint32_t, run->rank_count);
    for (uint32_t rank = 0; rank < run->rank_count; rank++) {
        uint32_t gpu = gpus->count > 0 ? gpus->items[rank] : rank;
        if (gpu >= topology->gpu_count)
            return nv_fail(error, NV_BAD_INPUT, "there is no GPU %u: %s has %u GPUs, numbered 0 to %u%s", gpu,
                           topology->name, topology->gpu_count, topology->gpu_count - 1,
                           gpus->count == 1 ? "; --gpus takes their numbers, and -g a count" : "");
        run->gpu_devices[rank] = topology->gpus[gpu];
    }
    return nv_run_read_variables(run, error);
}

static bool check_groups(const nv_run *run, nv_error *error)
{
    const nv_run_config *config = run->config;
    uint32_t rank_count = run->rank_count / run->group_count;
    if (config->root >= rank_count)
        return nv_fail(error, NV_BAD_INPUT, "--root: there is no rank %u; the run has ranks 0 to %u",
                       config->root, rank_count - 1);
    if (config->msccl && config->msccl->rank_count != rank_count)
        return nv_fail(error, NV_BAD_INPUT, "%s is an algorithm for %u GPUs, not %u", config->msccl->path,
                       config->msccl->rank_count, rank_count);
    if (config->msccl && (config->matrix || config->skew > 0))
        return nv_fail(error, NV_BAD_INPUT,
                       "--algo-file moves equal chunks, so it takes no --matrix or --skew");
    if (run->group_count > 1 && (config->matrix || includes(config, is_p2p)))
        return nv_fail(error, NV_BAD_INPUT, "NCCL_TESTS_SPLIT cannot be used with --matrix or p2p");
    return true;
}

static bool holds_data(nv_device_kind kind)
{
    return kind == NV_DEVICE_GPU || kind == NV_DEVICE_MEMORY || kind == NV_DEVICE_STORAGE;
}

/* For a CPU, the memory attached to it; any other device itself. */
static uint32_t memory_of(const nv_topology *topology, uint32_t device)
{
    nv_device cpu = nv_device_at(topology, device);
    for (uint32_t i = 0; cpu.kind == NV_DEVICE_CPU && i < cpu.link_count; i++) {
        uint32_t peer = nv_device_peer(topology, cpu, i);
        if (nv_device_at(topology, peer).kind == NV_DEVICE_MEMORY)
            return peer;
    }
    return device;
}

static bool find_memory(const nv_topology *topology, const char *name, uint32_t *device, nv_error *error)
{
    *device = nv_topology_find(topology, name);
    if (*device != NV_NONE) {
        *device = memory_of(topology, *device);
        return holds_data(nv_device_at(topology, *device).kind) ||
               nv_fail(error, NV_BAD_INPUT, "%s holds no data; name a GPU, a host memory or a storage device",
                       name);
    }
    nv_strings names = {0};
    for (uint32_t i = 0; i < topology->device_count; i++)
        if (holds_data(nv_device_at(topology, i).kind))
            NV_PUSH(names, nv_strdup(nv_device_name(topology, i).text));
    NV_PUSH(names, NULL);
    nv_fail_unknown(error, "device", name, (const char *const *)names.items);
    nv_strings_free(&names);
    return false;
}

static bool choose_p2p_ends(nv_run *run, nv_error *error)
{
    const char *const names[] = {run->config->from, run->config->to};
    uint32_t *ends = run->p2p_devices;
    for (int end = 0; end < 2; end++) {
        ends[end] = NV_NONE;
        if (names[end] && !find_memory(run->topology, names[end], &ends[end], error))
            return nv_fail_in(error, "%s", end == 0 ? "--from" : "--to");
    }
    for (int end = 0; end < 2; end++)
        for (uint32_t rank = 0; rank < run->rank_count && ends[end] == NV_NONE; rank++)
            if (run->gpu_devices[rank] != ends[1 - end])
                ends[end] = run->gpu_devices[rank];

    if (ends[0] == NV_NONE || ends[1] == NV_NONE)
        return nv_fail(error, NV_BAD_INPUT,
                       "p2p needs two ends; list two GPUs, or name them with --from and --to");
    if (ends[0] == ends[1])
        return nv_fail(error, NV_BAD_INPUT, "--from and --to are both %s; a copy needs two ends",
                       nv_device_name(run->topology, ends[0]).text);
    return true;
}

/* Whether the hardware can run a collective does not depend on its size, so one of each kind is enough. */
static bool check_collectives(const nv_run *run, nv_error *error)
{
    nv_paths *paths = nv_paths_create(run->topology);
    nv_traffic *traffic = nv_traffic_create(paths, NV_CHECK_OFF, 0);
    bool ok = true;
    for (uint32_t index = 0; ok && index < run->planned_rows; index += run->config->sizes_bytes.count) {
        nv_wave wave = {nv_run_collective(run, index), 1};
        ok = nv_traffic_add_wave(traffic, &wave, 1, error);
    }
    nv_traffic_free(traffic);
    nv_paths_free(paths);
    return ok;
}

static void warn_of_timed_faults(nv_run *run)
{
    const nv_strings *faults = &run->config->sim.faults;
    for (uint32_t i = 0; i < faults->count && run->config->iterations > 1; i++) {
        nv_fault fault;
        if (nv_fault_parse(faults->items[i], &fault, &(nv_error){0}) &&
            (fault.timed || fault.for_ps < NV_NEVER))
            nv_strings_add_once(&run->warnings,
                                "with -n above 1, a fault's times count from the start of the "
                                "first iteration, and it strikes once");
        nv_fault_free(&fault);
    }
}

static void warn_of_sizes_outside_file(nv_run *run)
{
    const nv_msccl *file = run->config->msccl;
    const nv_sizes *sizes = &run->config->sizes_bytes;
    for (uint32_t i = 0; file && i < sizes->count; i++) {
        bool below = sizes->items[i] < file->min_bytes;
        if (below || sizes->items[i] > file->max_bytes)
            nv_strings_format_once(&run->warnings,
                                   "%s is meant for sizes %s %s; it runs at the others too, where "
                                   "MSCCL would fall back to NCCL",
                                   file->path, below ? "from" : "up to",
                                   nv_show_size(below ? file->min_bytes : file->max_bytes).text);
    }
}

static bool prepare(nv_run *run, nv_error *error)
{
    const nv_run_config *config = run->config;
    if (run->planned_rows == 0)
        return nv_fail(error, NV_BAD_INPUT, "nothing to run; give at least one collective and one size");
    if (!choose_gpus(run, error) || !check_groups(run, error))
        return false;
    if (includes(config, is_p2p) && !choose_p2p_ends(run, error))
        return false;
    if (config->matrix) {
        run->shares = nv_matrix_read(config->matrix, run->rank_count, error);
        if (!run->shares)
            return false;
    }
    warn_of_timed_faults(run);
    warn_of_sizes_outside_file(run);
    return nv_simulate_check(run->topology, &config->sim, error) && check_collectives(run, error);
}

nv_run *nv_run_create(const nv_run_config *config, const nv_topology *topology, nv_error *error)
{
    nv_run *run = NV_NEW(nv_run, 1);
    run->config = config;
    run->topology = topology;
    run->planned_rows = config->collectives.count * config->sizes_bytes.count;
    if (prepare(run, error))
        return run;
    nv_run_free(run);
    return NULL;
}

void nv_run_free(nv_run *run)
{
    if (!run)
        return;
    for (uint32_t i = 0; i < run->rows.count; i++)
        nv_row_free(&run->rows.items[i].sim);
    free(run->rows.items);
    nv_strings_free(&run->warnings);
    free(run->gpu_devices);
    free(run->groups);
    free(run->group_devices);
    free(run->shares);
    free(run);
}
