/* Works out a stage's n-th pass, in Megatron-LM's order. */
#include "workload/training/schedule.h"

uint32_t nv_schedule_length(nv_layout layout, const nv_model *model)
{
    return (model->phase == NV_PHASE_TRAINING ? 2 : 1) * layout.virtual_stages *
           nv_layout_micro_batches(layout, model);
}

/* Micro-batches go in groups of one for each stage, and a group passes one chunk before it starts on the
 * next. Those that are left over join the last group, because a shorter one could deadlock. */
static uint32_t last_group_start(nv_layout layout, uint32_t micro_batches)
{
    return (NV_MAX(micro_batches / layout.pipeline, 1) - 1) * layout.pipeline;
}

/* `index` counts the stage's passes in that direction. */
static nv_pass pass_in_direction(nv_layout layout, uint32_t micro_batches, uint32_t stage, uint32_t index,
                                 bool backward)
{
    uint32_t last_start = last_group_start(layout, micro_batches);
    uint32_t start = NV_MIN(index / nv_layout_chunks(layout) * layout.pipeline, last_start);
    uint32_t size = start == last_start ? micro_batches - start : layout.pipeline;
    uint32_t offset = index - start * layout.virtual_stages;
    uint32_t turn = backward ? layout.virtual_stages - 1 - offset / size : offset / size;
    return (nv_pass){turn * layout.pipeline + stage, start + offset % size, backward};
}

/* The forward passes that a stage takes before it begins to alternate. */
static uint32_t warm_up_passes(nv_layout layout, uint32_t micro_batches, uint32_t stage)
{
    uint32_t later_stages = layout.pipeline - 1 - stage;
    uint32_t largest_group = micro_batches - last_group_start(layout, micro_batches);
    return layout.virtual_stages == 1 ? later_stages
                                      : 2 * later_stages + (layout.virtual_stages - 1) * largest_group;
}

nv_pass nv_schedule_pass(nv_layout layout, const nv_model *model, uint32_t stage, uint32_t index)
{
    uint32_t micro_batches = nv_layout_micro_batches(layout, model);
    uint32_t each_way = micro_batches * layout.virtual_stages;
    uint32_t warm_up = model->phase == NV_PHASE_TRAINING
                           ? NV_MIN(warm_up_passes(layout, micro_batches, stage), each_way)
                           : each_way;
    if (index < warm_up)
        return pass_in_direction(layout, micro_batches, stage, index, false);
    if (index >= 2 * each_way - warm_up)
        return pass_in_direction(layout, micro_batches, stage, index - each_way, true);
    bool backward = (index - warm_up) % 2;
    return pass_in_direction(layout, micro_batches, stage, (index - warm_up) / 2 + (backward ? 0 : warm_up),
                             backward);
}
