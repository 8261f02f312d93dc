/* Sorts a machine's links into classes, and gives a link an entry of its own. */
#include "network/conditions.h"

#include "topology/paths/path.h"

nv_link_conditions nv_link_conditions_create(const nv_topology *topology)
{
    nv_link_conditions conditions = {topology, .classes = NV_NEW(uint32_t, topology->parts.links.count)};
    nv_map numbers = {0};
    for (uint32_t stored = 0; stored < topology->parts.links.count; stored++) {
        const nv_link *link = &topology->parts.links.items[stored];
        uint64_t key = (uintptr_t)link->spec;
        for (int end = 0; end < 2; end++)
            key = 2 * key + nv_device_is_switch(nv_device_at(topology, link->ends[end]).kind);
        if (nv_map_get(&numbers, key) == NV_NONE) {
            nv_map_put(&numbers, key, conditions.class_count++);
            NV_PUSH(conditions.entries, (nv_condition_entry){.spec = link->spec});
        }
        conditions.classes[stored] = nv_map_get(&numbers, key);
    }
    nv_map_free(&numbers);
    return conditions;
}

nv_link_conditions nv_link_conditions_copy(const nv_link_conditions *conditions)
{
    nv_link_conditions copy = *conditions;
    copy.entries.items = nv_copy(copy.entries.items, copy.entries.count, sizeof *copy.entries.items);
    copy.entries.capacity = copy.entries.count;
    copy.classes = nv_copy(copy.classes, copy.topology->parts.links.count, sizeof *copy.classes);
    copy.own_entries.slots = nv_copy(copy.own_entries.slots, copy.own_entries.capacity, sizeof(nv_map_slot));
    return copy;
}

void nv_link_conditions_free(nv_link_conditions *conditions)
{
    free(conditions->entries.items);
    free(conditions->classes);
    nv_map_free(&conditions->own_entries);
}

nv_link_condition *nv_own_condition(nv_link_conditions *conditions, uint32_t link)
{
    uint32_t number = nv_condition_number(conditions, link);
    if (number < conditions->class_count) {
        nv_condition_entry shared = conditions->entries.items[number];
        nv_map_put(&conditions->own_entries, link, number = conditions->entries.count);
        NV_PUSH(conditions->entries, shared);
    }
    return &conditions->entries.items[number].condition;
}
