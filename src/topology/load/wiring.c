/* Ports, each device's list of links, and the checks on how the machine is wired. */
#include "topology/load/loader.h"

#include "topology/paths/path.h"
#include "topology/search.h"

/* One device, for looking at its own ends of its links. */
typedef struct {
    const nv_loader *loader;
    uint32_t device;
} device_view;

static uint32_t *port_at(const device_view *view, uint32_t link)
{
    nv_link *joined = &view->loader->topology->links[link];
    return &joined->ports[joined->ends[1] == view->device];
}

static nv_link_kind family_of(const device_view *view, uint32_t link)
{
    return nv_port_family(view->loader->topology->links[link].spec->kind);
}

static int compare_ports(const void *left, const void *right, void *view)
{
    const uint32_t *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(family_of(view, *a), family_of(view, *b)),
                       NV_COMPARE(*port_at(view, *a), *port_at(view, *b)), NV_COMPARE(*a, *b));
}

static void sort_links(device_view *view)
{
    nv_device *device = &view->loader->topology->devices[view->device];
    qsort_r(device->links, device->link_count, sizeof *device->links, compare_ports, view);
}

static void list_links(nv_loader *loader)
{
    nv_topology *topology = loader->topology;
    free(topology->details->link_lists);
    uint32_t *unused = topology->details->link_lists = NV_NEW(uint32_t, 2 * (size_t)topology->link_count);
    for (uint32_t i = 0; i < topology->device_count; i++)
        topology->devices[i].link_count = 0;
    for (uint32_t i = 0; i < 2 * topology->link_count; i++)
        topology->devices[topology->links[i / 2].ends[i % 2]].link_count++;
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device *device = &topology->devices[i];
        device->links = unused;
        unused += device->link_count;
        device->link_count = device->nvlink_count = 0;
    }
    for (uint32_t i = 0; i < 2 * topology->link_count; i++) {
        nv_device *device = &topology->devices[topology->links[i / 2].ends[i % 2]];
        device->links[device->link_count++] = i / 2;
        device->nvlink_count += topology->links[i / 2].spec->kind == NV_LINK_NVLINK;
    }
    for (device_view view = {loader, 0}; view.device < topology->device_count; view.device++)
        sort_links(&view);
}

static bool fail_port_twice(const device_view *view, uint32_t first, uint32_t second, nv_error *error)
{
    const nv_topology *topology = view->loader->topology;
    const nv_json *earlier = view->loader->link_drafts.items[first].entry;
    return nv_json_fail(view->loader->link_drafts.items[second].entry, error,
                        "port %u of %s is used twice: for this link to %s, and for one to %s (%s:%u); choose "
                        "another port, or name none to take the next free one",
                        *port_at(view, first), topology->devices[view->device].name,
                        topology->devices[nv_link_peer(&topology->links[second], view->device)].name,
                        topology->devices[nv_link_peer(&topology->links[first], view->device)].name,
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
    list_links(loader);
    for (device_view view = {loader, 0}; view.device < loader->topology->device_count; view.device++) {
        const nv_device *device = &loader->topology->devices[view.device];
        for (uint32_t first = 0, end = 0; first < device->link_count; first = end) {
            while (end < device->link_count &&
                   family_of(&view, device->links[end]) == family_of(&view, device->links[first]))
                end++;
            if (!fill_ports(&view, device->links + first, end - first, error))
                return false;
        }
        sort_links(&view);
    }
    return true;
}

/* Without peer-to-peer nothing can use an NVLink, so those go too. */
static void drop_disabled(nv_loader *loader)
{
    nv_topology *topology = loader->topology;
    uint32_t *records = topology->details->link_records;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < topology->link_count; i++) {
        if (!loader->settings->records.items[records[i]]->values.link.enabled ||
            (topology->gpudirect.p2p == NV_P2P_OFF && topology->links[i].spec->kind == NV_LINK_NVLINK))
            continue;
        topology->links[kept] = topology->links[i];
        loader->link_drafts.items[kept] = loader->link_drafts.items[i];
        records[kept++] = records[i];
    }
    if (kept < topology->link_count) {
        topology->link_count = kept;
        list_links(loader);
    }
}

static bool check_ports(const device_view *view, nv_error *error)
{
    const nv_device *device = &view->loader->topology->devices[view->device];
    const nv_device_spec *spec = device->spec;
    uint32_t count = 0;
    uint32_t beyond = NV_NONE;
    for (uint32_t i = 0; i < device->link_count; i++) {
        if (nv_link_tier(family_of(view, device->links[i])) == NV_TIER_HOST)
            continue;
        count++;
        if (beyond == NV_NONE && *port_at(view, device->links[i]) >= spec->ports)
            beyond = device->links[i];
    }
    if (beyond == NV_NONE)
        return true;
    const nv_json *entry = view->loader->link_drafts.items[beyond].entry;
    const char *kind = nv_device_kind_name(device->kind);
    const char *model = spec->model[0] ? spec->model : "default";
    if (count > spec->ports)
        return nv_json_fail(
            entry, error,
            "%s has more links than ports: %u %s on the %u ports of model %s; remove some, or "
            "change %s.model or %s.ports",
            device->name, count, device->nvlink_count > 0 ? "NVLinks" : "network links", spec->ports, model,
            kind, kind);
    return nv_json_fail(
        entry, error, "%s has no port %u: model %s has ports 0 to %u; choose one of them, or raise %s.ports",
        device->name, *port_at(view, beyond), model, spec->ports - 1, kind);
}

/* Memories and drives pass nothing on. */
static bool passes_on(void *context, const nv_topology *topology, uint32_t from, uint32_t link, uint32_t to)
{
    (void)context, (void)link, (void)to;
    return topology->devices[from].kind != NV_DEVICE_MEMORY &&
           topology->devices[from].kind != NV_DEVICE_STORAGE;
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
        loader->device_drafts.items[topology->gpus[stray]].entry, error,
        "gpu%u is unreachable: no path of links joins it to gpu%u; add a link, or remove the GPU", stray,
        other - stray);
}

bool nv_check_wiring(nv_loader *loader, nv_error *error)
{
    drop_disabled(loader);
    for (device_view view = {loader, 0}; view.device < loader->topology->device_count; view.device++)
        if (!check_ports(&view, error))
            return false;
    return check_reach(loader, error);
}
