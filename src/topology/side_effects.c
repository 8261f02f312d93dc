/* Compares a machine's parameters with and without its settings. */
#include "topology/side_effects.h"

#include "topology/parameters.h"

#include <string.h>

enum {
    MOST_GPUS_LOADED_TWICE = 4096
};

static bool is_nccl(const char *path)
{
    return strncmp(path, "nccl.", strlen("nccl.")) == 0;
}

static const nv_parameter *find(const nv_parameters *parameters, const char *path)
{
    for (uint32_t i = 0; i < parameters->count; i++)
        if (strcmp(parameters->items[i].path, path) == 0)
            return &parameters->items[i];
    return NULL;
}

static bool has_changed(const nv_parameter *now, const nv_parameters *before)
{
    const nv_parameter *old = find(before, now->path);
    return old && strcmp(old->value, now->value) != 0;
}

/* Whether the preset of the parameter's group is another than before. */
static bool follows_its_preset(const nv_parameter *parameter, const nv_parameters *after,
                               const nv_parameters *before)
{
    static const char *const surprising[] = {"ber", "fec", "plr"};
    for (size_t i = 0; i < NV_COUNT(surprising); i++)
        if (strcmp(parameter->param->name, surprising[i]) == 0)
            return false;
    size_t group_length = strcspn(parameter->path, ".") + 1;
    for (const nv_parameter *other = after->items; other < after->items + after->count; other++)
        if (!other->param && strncmp(other->path, parameter->path, group_length) == 0 &&
            has_changed(other, before))
            return true;
    return false;
}

static void list_changes(const nv_parameters *before, const nv_parameters *after, nv_strings *changes)
{
    for (const nv_parameter *now = after->items; now < after->items + after->count; now++) {
        if (strcmp(now->origin, "set") == 0 || !has_changed(now, before))
            continue;
        if (is_nccl(now->path)) /* it has no preset of its own to name */
            nv_strings_add_once(changes, "nccl.*: to the figures of another architecture");
        else if (!now->param || !follows_its_preset(now, after, before))
            NV_PUSH(*changes,
                    nv_format("%s: %s to %s", now->path, find(before, now->path)->value, now->value));
    }
}

void nv_find_side_effects(const nv_topology *topology, const char *source, const nv_strings *settings,
                          nv_strings *changes)
{
    /* Variables choose the machine, and NCCL's own settings say what they do. */
    nv_strings kept = {0};
    for (uint32_t i = 0; i < settings->count; i++)
        if (settings->items[i][strcspn(settings->items[i], ".=")] != '.' || is_nccl(settings->items[i]))
            nv_strings_add(&kept, settings->items[i]);
    bool compares = kept.count < settings->count && topology->gpu_count <= MOST_GPUS_LOADED_TWICE;
    nv_topology *plain = compares ? nv_topology_load(source, &kept, &(nv_error){0}) : NULL;
    nv_strings_free(&kept);
    if (!plain)
        return;
    nv_parameters before = {0}, after = {0};
    nv_topology_parameters(plain, &before);
    nv_topology_parameters(topology, &after);
    list_changes(&before, &after, changes);
    nv_parameters_free(&before);
    nv_parameters_free(&after);
    nv_topology_free(plain);
}
