/* Ports, each device's list of links, and the checks on how the machine is wired. */
#include "topology/load/copies.h"

#include "topology/paths/path.h"
#include "topology/search.h"

/* One stored device, for looking at its own ends of its links. */
typedef struct {
    const nv_loader *loader;
    nv_device *device;
} device_view;

static uint32_t stored(const device_view *view, uint32_t link)
{
    return nv_locate_link(&view->loader->topology->parts, link).stored;
}

static uint32_t *port_at(const device_view *view, uint32_t link)
{
    nv_link *joined = &view->loader->topology->parts.links.items[stored(view, link)];
    return &joined->ports[joined->ends[1] == view->device->index];
}

static nv_link_kind family_of(const device_view *view, uint32_t link)
{
    return nv_port_family(nv_link_at(view->loader->topology, link).spec->kind);
}

static int compare_ports(const void *left, const void *right, void *view)
{
    const uint32_t *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(family_of(view, *a), family_of(view, *b)),
                       NV_COMPARE(*port_at(view, *a), *port_at(view, *b)), NV_COMPARE(*a, *b));
}

static void sort_links(device_view *view)
{
    uint32_t *links = view->device->stored_links, count = view->device->link_count, sorted = 1;
    while (sorted < count && compare_ports(&links[sorted - 1], &links[sorted], view) < 0)
        sorted++;
    if (sorted < count)
        qsort_r(links, count, sizeof *links, compare_ports, view);
}

/* Counts each stored device's links, and lists them if it has room for that. */
static void gather_links(const nv_loader *loader)
{
    const nv_parts *parts = &loader->topology->parts;
    for (uint32_t slot = 0; slot < 2 * parts->links.count; slot++) {
        const nv_link *link = &parts->links.items[slot / 2];
        nv_whereabouts end = nv_locate_device(parts, link->ends[slot % 2]);
        nv_device *device = &parts->devices.items[end.stored];
        if (end.copy > 0)
            continue;
        if (device->stored_links)
            device->stored_links[device->link_count] = loader->link_drafts.items[slot / 2].link;
        device->link_count++;
        device->nvlink_count += link->spec->kind == NV_LINK_NVLINK;
    }
}

static void empty_list(nv_device *device, uint32_t *room)
{
    device->stored_links = room;
    device->link_count = device->nvlink_count = 0;
}

static void list_links(nv_loader *loader)
{
    struct nv_details *details = loader->topology->details;
    free(details->link_lists);
    uint32_t *unused = details->link_lists =
        NV_NEW(uint32_t, 2 * (size_t)loader->topology->parts.links.count);
    NV_EACH_STORED_DEVICE (device, loader->topology)
        empty_list(device, NULL);
    gather_links(loader);
    NV_EACH_STORED_DEVICE (device, loader->topology) {
        unused += device->link_count;
        empty_list(device, unused - device->link_count);
    }
    gather_links(loader);
    NV_EACH_STORED_DEVICE (device, loader->topology)
        sort_links(&(device_view){loader, device});
}

static bool fail_port_twice(const device_view *view, uint32_t first, uint32_t second, nv_error *error)
{
    const nv_topology *topology = view->loader->topology;
    const nv_json *earlier = view->loader->link_drafts.items[stored(view, first)].entry;
    uint32_t device = view->device->index;
    return nv_json_fail(view->loader->link_drafts.items[stored(view, second)].entry, error,
                        "port %u of %s is used twice: for this link to %s, and for one to %s (%s:%u); choose "
                        "another port, or name none to take the next free one",
                        *port_at(view, first), nv_device_name(topology, device).text,
                        nv_device_name(topology, nv_link_peer(nv_link_at(topology, second), device)).text,
                        nv_device_name(topology, nv_link_peer(nv_link_at(topology, first), device)).text,
                        nv_json_file(earlier), earlier->line);
}

/* `links` are of one family, those with a port first and in its order. */
static bool fill_ports(const device_view *view, const uint32_t *links, uint32_t count, nv_error *error)
{
    uint32_t named = 0;
    for (; named < count && *port_at(view, links[named]) != NV_NONE; named++)
        if (named > 0 && *port_at(view, links[named]) == *port_at(view, links[named - 1]))
            return fail_port_twice(view, links[named - 1], links[named], error);
    for (uint32_t port = 0, taken = 0, next = named; next < count; port++) {
        if (taken < named && *port_at(view, links[taken]) == port)
            taken++;
        else
            *port_at(view, links[next++]) = port;
    }
    return true;
}

bool nv_assign_ports(nv_loader *loader, nv_error *error)
{
    nv_list_outer_links(loader);
    if (!nv_repeats_hold(loader))
        return false;
    list_links(loader);
    NV_EACH_STORED_DEVICE (device, loader->topology) {
        device_view view = {loader, device};
        for (uint32_t first = 0, end = 0; first < device->link_count; first = end) {
            while (end < device->link_count && family_of(&view, device->stored_links[end]) ==
                                                   family_of(&view, device->stored_links[first]))
                end++;
            if (!fill_ports(&view, device->stored_links + first, end - first, error))
                return false;
        }
        sort_links(&view);
    }
    nv_repeat_ports(loader);
    return true;
}

/* Without peer-to-peer nothing can use an NVLink, so those go too. That renumbers the links, which takes a
 * machine that is stored whole. */
static bool drop_disabled(nv_loader *loader)
{
    nv_topology *topology = loader->topology;
    nv_link *links = topology->parts.links.items;
    nv_draft *drafts = loader->link_drafts.items;
    uint32_t *records = topology->details->link_records;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < topology->parts.links.count; i++) {
        if (!loader->settings->records.items[records[i]]->values.link.enabled ||
            (topology->gpudirect.p2p == NV_P2P_OFF && links[i].spec->kind == NV_LINK_NVLINK))
            continue;
        links[kept] = links[i];
        drafts[kept] = drafts[i];
        drafts[kept].link -= i - kept;
        records[kept++] = records[i];
    }
    if (kept == topology->parts.links.count)
        return true;
    nv_set_all_apart(loader);
    if (!nv_repeats_hold(loader))
        return false;
    topology->link_count = topology->parts.links.count = kept;
    list_links(loader);
    return true;
}

static bool check_ports(const device_view *view, nv_error *error)
{
    const nv_device *device = view->device;
    const nv_device_spec *spec = device->spec;
    uint32_t count = 0;
    uint32_t beyond = NV_NONE;
    for (uint32_t i = 0; i < device->link_count; i++) {
        if (nv_link_tier(family_of(view, device->stored_links[i])) == NV_TIER_HOST)
            continue;
        count++;
        if (beyond == NV_NONE && *port_at(view, device->stored_links[i]) >= spec->ports)
            beyond = device->stored_links[i];
    }
    if (beyond == NV_NONE)
        return true;
    const nv_json *entry = view->loader->link_drafts.items[stored(view, beyond)].entry;
    const char *kind = nv_device_kind_name(device->kind);
    const char *model = spec->model[0] ? spec->model : "default";
    if (count > spec->ports)
        return nv_json_fail(
            entry, error,
            "%s has more links than ports: %u %s on the %u ports of model %s; remove some, or "
            "change %s.model or %s.ports",
            nv_device_name(view->loader->topology, device->index).text, count,
            device->nvlink_count > 0 ? "NVLinks" : "network links", spec->ports, model, kind, kind);
    return nv_json_fail(
        entry, error, "%s has no port %u: model %s has ports 0 to %u; choose one of them, or raise %s.ports",
        nv_device_name(view->loader->topology, device->index).text, *port_at(view, beyond), model,
        spec->ports - 1, kind);
}

/* Memories and drives pass nothing on. */
static bool passes_on(void *context, const nv_topology *topology, uint32_t from, uint32_t link, uint32_t to)
{
    (void)context, (void)link, (void)to;
    nv_device_kind kind = nv_device_at(topology, from).kind;
    return kind != NV_DEVICE_MEMORY && kind != NV_DEVICE_STORAGE;
}

static bool check_reach(const nv_loader *loader, nv_error *error)
{
    const nv_topology *topology = loader->topology;
    nv_search search = nv_search_create(topology->device_count);
    nv_search_reach(&search, topology->gpus[0], 0);
    nv_search_links(&search, topology, passes_on, NULL);
    uint32_t joined = 0, other = topology->gpu_count; /* the first GPU that gpu0 does not reach */
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        if (search.hops[topology->gpus[gpu]] != NV_NONE)
            joined++;
        else
            other = NV_MIN(other, gpu);
    }
    nv_search_free(&search);
    if (other == topology->gpu_count)
        return true;
    uint32_t stray = joined == 1 && topology->gpu_count > 2 ? 0 : other;
    if (topology->gpudirect.p2p == NV_P2P_OFF)
        return nv_fail(
            error, NV_BAD_INPUT,
            "with gpudirect.p2p=off NVLink is unused, and no network or host joins gpu%u to gpu%u; "
            "take a single node, or a machine whose nodes have a network",
            stray, other - stray);
    return nv_json_fail(
        loader->device_drafts.items[nv_locate_device(&topology->parts, topology->gpus[stray]).stored].entry,
        error, "gpu%u is unreachable: no path of links joins it to gpu%u; add a link, or remove the GPU",
        stray, other - stray);
}

bool nv_check_wiring(nv_loader *loader, nv_error *error)
{
    if (!drop_disabled(loader))
        return false;
    NV_EACH_STORED_DEVICE (device, loader->topology)
        if (!check_ports(&(device_view){loader, device}, error))
            return false;
    return check_reach(loader, error);
}
