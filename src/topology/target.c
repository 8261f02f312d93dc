/* Matches a target's patterns against devices, links and lanes, and says what exists when none fits. */
#include "topology/target.h"

#include "base/text/suggest.h"
#include "topology/load/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_LABELS_SHOWN = 16
};

bool nv_wildcard_match(const char *pattern, size_t length, const char *name)
{
    size_t at = 0;
    size_t after_star = 0;
    const char *retry = NULL; /* where the last star's match ends */
    while (*name) {
        if (at < length && pattern[at] == '*') {
            after_star = ++at;
            retry = name;
        } else if (at < length && tolower((unsigned char)pattern[at]) == tolower((unsigned char)*name)) {
            at++;
            name++;
        } else if (retry) {
            at = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (at < length && pattern[at] == '*')
        at++;
    return at == length;
}

typedef struct {
    const char *label;
    uint32_t first, last;
} name_range;

static uint32_t find_ranges(const nv_topology *topology, uint32_t first_device, name_range *ranges)
{
    uint32_t count = 0;
    for (uint32_t i = first_device; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        name_range range = {device.label, .first = device.suffix};
        uint32_t known = 0;
        while (known < count && strcmp(ranges[known].label, range.label) != 0)
            known++;
        if (known == count && count < MAX_LABELS_SHOWN)
            ranges[count++] = range;
        if (known < count)
            ranges[known].last = range.first;
    }
    return count;
}

static void add_range(nv_text *text, const char *label, uint32_t first, uint32_t last)
{
    nv_text_add(text, "%s%s%u", text->length > 0 ? ", " : "", label, first);
    if (last != first)
        nv_text_add(text, " to %s%u", label, last);
}

bool nv_fail_no_device(const nv_topology *topology, uint32_t first, const char *name, nv_error *error)
{
    name_range ranges[MAX_LABELS_SHOWN];
    const char *labels[MAX_LABELS_SHOWN + 1] = {0};
    uint32_t count = find_ranges(topology, first, ranges);
    for (uint32_t i = 0; i < count; i++)
        labels[i] = ranges[i].label;
    char *label = nv_format("%.*s", (int)nv_split_name(name, &(uint32_t){0}), name);
    const char *nearest = nv_nearest(label, labels);
    nv_text list = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t base = first > 0 ? ranges[i].first : 0; /* an included file counts from 0 */
        if (!nearest || nearest == labels[i])
            add_range(&list, labels[i], ranges[i].first - base, ranges[i].last - base);
    }
    nv_fail(error, NV_BAD_INPUT, "there is no device '%.60s'; %s%s", name,
            count > 0 ? "the machine has " : "list it under \"devices\"", nv_text_get(&list));
    nv_text_free(&list);
    free(label);
    return false;
}

static const char *link_label(nv_link_kind kind)
{
    return kind == NV_LINK_NVLINK ? "link" : nv_link_kind_name(kind);
}

/* By the links' own names or, if `by_peer`, by those of the devices at their far ends. */
static void match_links(const nv_topology *topology, uint32_t index, const char *pattern, bool by_peer,
                        nv_indices *links)
{
    nv_device device = nv_device_at(topology, index);
    uint32_t counts[NV_LINK_KIND_COUNT] = {0};
    for (uint32_t i = 0; i < device.link_count; i++) {
        nv_link link = nv_link_of(topology, device, i);
        char own[32];
        snprintf(own, sizeof own, "%s%u", link_label(link.spec->kind), counts[link.spec->kind]++);
        if (nv_wildcard_match(pattern, strcspn(pattern, "/"),
                              by_peer ? nv_device_name(topology, nv_link_peer(link, index)).text : own))
            NV_PUSH(*links, nv_device_link(device, i));
    }
}

static bool fail_no_link(const nv_topology *topology, nv_device device, const char *pattern, nv_error *error)
{
    uint32_t counts[NV_LINK_KIND_COUNT] = {0};
    for (uint32_t i = 0; i < device.link_count; i++)
        counts[nv_link_of(topology, device, i).spec->kind]++;
    nv_text list = {0};
    for (nv_link_kind kind = 0; kind < NV_LINK_KIND_COUNT; kind++)
        if (counts[kind] > 0)
            add_range(&list, link_label(kind), 0, counts[kind] - 1);
    nv_fail(error, NV_BAD_INPUT, "%s has no link '%.*s'; it has %s",
            nv_device_name(topology, device.index).text, (int)NV_MIN(strcspn(pattern, "/"), 60), pattern,
            list.length > 0 ? list.chars : "none at all");
    nv_text_free(&list);
    return false;
}

static bool match_lane(const nv_topology *topology, const char *pattern, nv_target *target, nv_error *error)
{
    target->level = NV_TARGET_LANES;
    if (strcmp(pattern, "*") == 0 || strcasecmp(pattern, "lane*") == 0)
        return true;
    if (nv_split_name(pattern, &target->lane) != strlen("lane") || target->lane == NV_NONE ||
        strncasecmp(pattern, "lane", strlen("lane")) != 0)
        return nv_fail(error, NV_BAD_INPUT, "'%.60s' is not a lane; write lane0, lane1 or lane*", pattern);
    uint32_t widest = 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < target->links.count; i++) {
        uint32_t lanes = nv_link_at(topology, target->links.items[i]).spec->lanes;
        widest = NV_MAX(widest, lanes);
        if (target->lane < lanes)
            target->links.items[kept++] = target->links.items[i];
    }
    target->links.count = kept;
    return kept > 0 || nv_fail(error, NV_BAD_INPUT, "there is no lane%u; the link has lane0 to lane%u",
                               target->lane, widest - 1);
}

bool nv_target_narrow(const nv_topology *topology, const char *text, nv_target *target, nv_error *error)
{
    const char *links = strchr(text, '/');
    target->lane = NV_NONE;
    target->level = links ? NV_TARGET_LINKS : NV_TARGET_DEVICES;
    if (!links)
        return true;
    links++;
    if (strncasecmp(links, "nvlink", strlen("nvlink")) == 0)
        links += strlen("nv");
    for (int by_peer = 0; by_peer < 2 && target->links.count == 0; by_peer++)
        for (uint32_t i = 0; i < target->devices.count; i++)
            match_links(topology, target->devices.items[i], links, by_peer, &target->links);
    if (target->links.count == 0)
        return fail_no_link(topology, nv_device_at(topology, target->devices.items[0]), links, error);
    nv_indices_sort_unique(&target->links);
    const char *lanes = strchr(links, '/');
    return !lanes || match_lane(topology, lanes + 1, target, error);
}

bool nv_target_find(const nv_topology *topology, const char *text, nv_target *target, nv_error *error)
{
    *target = (nv_target){0};
    char *pattern = nv_format("%.*s", (int)strcspn(text, "/"), text);
    uint32_t only = strchr(pattern, '*') ? NV_NONE : nv_topology_find(topology, pattern);
    if (only != NV_NONE)
        NV_PUSH(target->devices, only);
    for (uint32_t i = 0; only == NV_NONE && i < topology->device_count; i++)
        if (nv_wildcard_match(pattern, strlen(pattern), nv_device_name(topology, i).text))
            NV_PUSH(target->devices, i);
    bool found = target->devices.count > 0 ? nv_target_narrow(topology, text, target, error)
                                           : nv_fail_no_device(topology, 0, pattern, error);
    free(pattern);
    if (!found)
        nv_target_free(target);
    return found;
}

void nv_target_free(nv_target *target)
{
    free(target->devices.items);
    free(target->links.items);
    *target = (nv_target){0};
}
