/* Maps a layout's groups to GPUs, and each GPU to the storage that takes its checkpoint. */
#include "workload/training/placement.h"

/* Adds, in rising order, the ranks that differ from rank 0 only along `axes`. */
static void add_offsets(const nv_job *job, nv_layout layout, unsigned axes, nv_indices *offsets)
{
    const uint32_t sizes[] = {[NV_AXIS_TENSOR] = layout.tensor,
                              [NV_AXIS_CONTEXT] = layout.context,
                              [NV_AXIS_EXPERT] = layout.expert,
                              [NV_AXIS_DATA] = layout.data / layout.expert,
                              [NV_AXIS_PIPELINE] = layout.pipeline};
    NV_PUSH(*offsets, 0);
    for (uint32_t i = 0, stride = 1; i < NV_AXIS_COUNT; stride *= sizes[job->order[i++]]) {
        uint32_t inner = offsets->count;
        for (uint32_t step = 1; (axes & NV_AXIS_BIT(job->order[i])) && step < sizes[job->order[i]]; step++)
            for (uint32_t k = 0; k < inner; k++) {
                uint32_t offset = offsets->items[k] + step * stride;
                NV_PUSH(*offsets, offset);
            }
    }
}

uint32_t nv_place_groups(const nv_job *job, nv_layout layout, uint32_t stage, unsigned axes,
                         nv_indices *devices)
{
    nv_indices members = {0}, groups = {0}, stages = {0};
    add_offsets(job, layout, axes, &members);
    add_offsets(job, layout, ~(axes | NV_AXIS_BIT(NV_AXIS_PIPELINE)), &groups);
    add_offsets(job, layout, NV_AXIS_BIT(NV_AXIS_PIPELINE), &stages);
    const uint32_t *first = job->gpus.items + stages.items[stage];
    for (uint32_t group = 0; group < groups.count; group++)
        for (uint32_t member = 0; member < members.count; member++)
            NV_PUSH(*devices, first[groups.items[group] + members.items[member]]);
    free(members.items);
    free(groups.items);
    free(stages.items);
    return members.count;
}

typedef struct {
    uint32_t device;
    uint32_t writers;
} drive;

/* The nearest of the drives that may take this GPU's share and, among equals, the least used. */
static drive *choose_drive(nv_paths *paths, uint32_t gpu, uint32_t node, drive *drives, uint32_t count)
{
    const nv_topology *topology = nv_paths_topology(paths);
    drive *best = NULL;
    uint64_t best_cost = UINT64_MAX;
    for (uint32_t i = 0; i < count; i++) {
        if (nv_device_at(topology, drives[i].device).node != node)
            continue;
        nv_path_request request = nv_path_between(gpu, drives[i].device);
        nv_path path;
        nv_error unreachable;
        if (!nv_paths_find(paths, &request, &path, &unreachable))
            continue;
        uint64_t cost = (uint64_t)path.hops << 32 | drives[i].writers;
        if (cost < best_cost) {
            best = &drives[i];
            best_cost = cost;
        }
    }
    return best;
}

bool nv_place_checkpoint(const nv_job *job, nv_layout layout, nv_paths *paths, nv_indices *pairs,
                         nv_error *error)
{
    const nv_topology *topology = nv_paths_topology(paths);
    NV_ARRAY(drive) drives = {0};
    for (uint32_t device = 0; device < topology->device_count; device++)
        if (nv_device_at(topology, device).kind == NV_DEVICE_STORAGE)
            NV_PUSH(drives, (drive){.device = device});

    bool local = job->checkpoint.target == NV_CHECKPOINT_NVME, ok = true;
    for (uint32_t rank = 0; ok && rank < nv_layout_gpus(layout); rank++) {
        uint32_t gpu = job->gpus.items[rank];
        uint32_t node = local ? nv_device_at(topology, gpu).node : NV_NONE;
        drive *chosen = choose_drive(paths, gpu, node, drives.items, drives.count);
        if (chosen) {
            chosen->writers++;
            NV_PUSH(*pairs, gpu);
            NV_PUSH(*pairs, chosen->device);
        } else {
            ok = nv_fail(error, NV_BAD_INPUT,
                         "checkpoint.to: %s of %s has no %s; add one to the topology, or use "
                         "--set job.checkpoint.to=none",
                         nv_device_name(topology, gpu).text, topology->name,
                         local ? "NVMe drive in its node" : "path to a storage server");
        }
    }
    free(drives.items);
    return ok;
}
