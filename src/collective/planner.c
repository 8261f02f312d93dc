/* Refuses collectives that make no sense, finds their communicators, and warns of choices that do not apply.
 */
#include "collective/planner.h"

#include "collective/algorithms/algorithm.h"

#include <assert.h>
#include <inttypes.h>

/* A petabyte, which keeps sums of bytes far from overflowing. */
static const uint64_t MAX_SIZE_BYTES = UINT64_C(1) << 50;

static bool check_numbers(const nv_collective *collective, nv_error *error)
{
    const char *name = nv_collective_names[collective->kind];
    if (collective->kind == NV_P2P && collective->rank_count < 2)
        return nv_fail(error, NV_BAD_INPUT,
                       "p2p copies from one device to another, but has only %u; list two",
                       collective->rank_count);
    if (collective->rank_count == 0)
        return nv_fail(error, NV_BAD_INPUT, "%s has no GPUs; list at least one", name);
    if (collective->root >= collective->rank_count)
        return nv_fail(error, NV_BAD_INPUT, "%s: the root is rank %u, but ranks run from 0 to %u", name,
                       collective->root, collective->rank_count - 1);
    if (collective->size_bytes > MAX_SIZE_BYTES)
        return nv_fail(error, NV_BAD_INPUT, "%s: %" PRIu64 " bytes is over the limit of 1 PiB", name,
                       collective->size_bytes);
    return true;
}

static bool check_devices(const nv_topology *topology, const nv_collective *collective, nv_error *error)
{
    const char *name = nv_collective_names[collective->kind];
    nv_map seen = {0};
    bool ok = true;
    for (uint32_t rank = 0; rank < collective->rank_count && ok; rank++) {
        assert(collective->devices[rank] < topology->device_count);
        nv_device device = nv_device_at(topology, collective->devices[rank]);
        bool holds_data = device.kind == NV_DEVICE_MEMORY || device.kind == NV_DEVICE_STORAGE;
        if (device.kind != NV_DEVICE_GPU && !(holds_data && collective->kind == NV_P2P))
            ok = nv_fail(error, NV_BAD_INPUT, "%s cannot run on %s; it takes GPUs%s", name,
                         nv_device_name(topology, device.index).text,
                         collective->kind == NV_P2P ? ", host memories or storage" : "");
        else if (nv_map_get(&seen, collective->devices[rank]) != NV_NONE)
            ok = nv_fail(error, NV_BAD_INPUT, "%s lists %s twice; each rank needs its own", name,
                         nv_device_name(topology, device.index).text);
        nv_map_put(&seen, collective->devices[rank], rank);
    }
    nv_map_free(&seen);
    return ok;
}

static const nv_communicator *find_communicator(nv_planner *planner, const nv_collective *collective,
                                                nv_error *error)
{
    size_t list_bytes = collective->rank_count * sizeof *collective->devices;
    uint32_t known = nv_intern_find(&planner->gpu_lists, collective->devices, list_bytes);
    if (known != NV_NONE)
        return planner->communicators.items[known];
    if (!check_devices(nv_paths_topology(planner->paths), collective, error))
        return NULL;
    nv_communicator *made =
        nv_communicator_create(planner->paths, collective->devices, collective->rank_count, error);
    if (made) {
        nv_intern(&planner->gpu_lists, collective->devices, list_bytes);
        NV_PUSH(planner->communicators, made);
    }
    return made;
}

static void warn(nv_planner *planner, const nv_collective *wanted, const nv_plan *plan)
{
    const nv_collective *chosen = &plan->collective;
    const char *name = nv_collective_names[chosen->kind];
    nv_text text = {0};
    if (wanted->algo != NV_ALGO_AUTO && wanted->algo != chosen->algo)
        nv_text_add(&text, "%s is always direct, so the %s algorithm does not apply to it", name,
                    nv_algo_names[wanted->algo]);
    else if (wanted->proto != NV_PROTO_AUTO && wanted->proto != chosen->proto)
        nv_text_add(&text, "%s is a plain copy, so the %s protocol does not apply to it", name,
                    nv_proto_names[wanted->proto]);
    else if (!nv_algorithms[chosen->algo]->all_pairs && plan->communicator->rings.warning)
        nv_text_add(&text, "%s", plan->communicator->rings.warning);
    if (text.length)
        nv_strings_add_once(&planner->warnings, text.chars);
    nv_text_free(&text);
}

bool nv_planner_plan(nv_planner *planner, nv_collective collective, nv_plan *plan, nv_error *error)
{
    const nv_communicator *communicator = NULL;
    if (!check_numbers(&collective, error))
        return false;
    if (collective.kind != NV_ALLTOALL)
        collective.shares = NULL;
    if (collective.kind == NV_P2P) {
        collective.rank_count = 2;
        if (!check_devices(nv_paths_topology(planner->paths), &collective, error))
            return false;
    } else {
        communicator = find_communicator(planner, &collective, error);
        if (!communicator)
            return false;
    }
    if (!nv_plan_make(plan, &collective, communicator, planner->paths, error))
        return false;
    warn(planner, &collective, plan);
    return true;
}

void nv_planner_free(nv_planner *planner)
{
    for (uint32_t i = 0; i < planner->communicators.count; i++)
        nv_communicator_free(planner->communicators.items[i]);
    free((void *)planner->communicators.items);
    nv_interner_free(&planner->gpu_lists);
    nv_strings_free(&planner->warnings);
}
