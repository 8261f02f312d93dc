/* Finds the repeat that a part is in, and a copy's links. */
#include "topology/parts.h"

void nv_parts_free(nv_parts *parts)
{
    for (uint32_t i = 0; i < parts->repeats.count; i++)
        free(parts->repeats.items[i].outer_links);
    free(parts->repeats.items);
    free(parts->devices.items);
    free(parts->links.items);
}

static inline const nv_repeated *span_of(const nv_repeat *repeat, bool of_links)
{
    return of_links ? &repeat->links : &repeat->devices;
}

static inline nv_whereabouts locate(const nv_parts *parts, bool of_links, uint32_t index)
{
    uint32_t before = 1; /* repeats that begin at or before it, as the first does */
    for (uint32_t high = parts->repeats.count; before < high;) {
        uint32_t middle = before + (high - before) / 2;
        if (span_of(&parts->repeats.items[middle], of_links)->first <= index)
            before = middle + 1;
        else
            high = middle;
    }
    const nv_repeat *repeat = &parts->repeats.items[before - 1];
    const nv_repeated *span = span_of(repeat, of_links);
    if (index - span->first >= repeat->copies * span->count)
        return (nv_whereabouts){.stored = index - span->left_out - (repeat->copies - 1) * span->count};
    uint32_t copy = (index - span->first) / span->count;
    return (nv_whereabouts){index - span->left_out - copy * span->count, copy, repeat};
}

nv_whereabouts nv_locate_repeated_device(const nv_parts *parts, uint32_t device)
{
    return locate(parts, false, device);
}

nv_whereabouts nv_locate_repeated_link(const nv_parts *parts, uint32_t link)
{
    return locate(parts, true, link);
}

uint32_t nv_link_in_copy(const nv_repeat *repeat, uint32_t copy, uint32_t link)
{
    if (link - repeat->links.first < repeat->links.count)
        return link + copy * repeat->links.count;
    uint32_t position = 0;
    for (uint32_t count = repeat->outer_count; count > 1; count -= count / 2)
        position += repeat->outer_links[position + count / 2] <= link ? count / 2 : 0;
    return repeat->outer_links[(size_t)copy * repeat->outer_count + position];
}
