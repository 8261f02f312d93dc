/* Lays out a machine's diagram: sorts devices into bands and cells, and links into edges. */
#include "study/run/report/diagram.h"

#include "base/map.h"
#include "study/run/report/explain.h"
#include "topology/search.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MAX_CELLS = 36,        /* in a band */
    MAX_SHARED_CELLS = 12, /* in a merged band whose cells would each reach most of the next */
    MAX_ALIKE_BANDS = 3,   /* of one kind and level, told apart by their names */
    MAX_LEVEL = 12,        /* devices further from the GPUs share its bands */
};

typedef struct {
    uint32_t device;
    double across; /* the mean place of its neighbours nearer the GPUs */
} member;

typedef struct {
    nv_diagram *diagram;
    uint32_t *levels;
    uint32_t *band_firsts; /* by device: the first device of its band */
    uint32_t *cell_of_device;
    double *across; /* by device */
} layout;

/* Below the GPUs: first what is inside a node, then the network. */
static int band_rank(const nv_band *band)
{
    static const int depths[NV_DEVICE_KIND_COUNT] = {
        [NV_DEVICE_PCIE_SWITCH] = 1, [NV_DEVICE_CPU] = 2,        [NV_DEVICE_MEMORY] = 3,
        [NV_DEVICE_NIC] = 4,         [NV_DEVICE_NET_SWITCH] = 5, [NV_DEVICE_STORAGE] = 6};
    if (band->kind == NV_DEVICE_NVSWITCH)
        return -(int)band->level;
    return (int)band->level * NV_DEVICE_KIND_COUNT + depths[band->kind];
}

static int by_rank(const void *left, const void *right)
{
    const nv_band *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(band_rank(a), band_rank(b)), NV_COMPARE(a->device, b->device));
}

static int by_place(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(a->across, b->across), NV_COMPARE(a->device, b->device));
}

int nv_stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length > 0 && isdigit((unsigned char)name[length - 1]))
        length--;
    return (int)length;
}

static bool same_stem(const char *a, const char *b)
{
    return nv_stem_length(a) == nv_stem_length(b) && strncmp(a, b, (size_t)nv_stem_length(a)) == 0;
}

static nv_band *band_for(nv_diagram *diagram, uint32_t device, uint32_t level)
{
    uint32_t alike = 0;
    for (uint32_t i = 0; i < diagram->bands.count; i++) {
        nv_band *band = &diagram->bands.items[i];
        if (band->kind == nv_device_at(diagram->topology, device).kind && band->level == level &&
            (++alike == MAX_ALIKE_BANDS || same_stem(nv_device_name(diagram->topology, device).text,
                                                     nv_device_name(diagram->topology, band->device).text)))
            return band;
    }
    NV_PUSH(diagram->bands, (nv_band){nv_device_at(diagram->topology, device).kind, level, .device = device});
    return &diagram->bands.items[diagram->bands.count - 1];
}

static void find_bands(layout *layout)
{
    nv_diagram *diagram = layout->diagram;
    for (uint32_t device = 0; device < diagram->topology->device_count; device++) {
        layout->levels[device] = NV_MIN(layout->levels[device], (uint32_t)MAX_LEVEL);
        nv_band *band = band_for(diagram, device, layout->levels[device]);
        band->device_count++;
        layout->band_firsts[device] = band->device;
    }
    if (diagram->bands.count > 0)
        qsort(diagram->bands.items, diagram->bands.count, sizeof(nv_band), by_rank);
}

static double mean_place_of_neighbours(const layout *layout, uint32_t index)
{
    const nv_topology *topology = layout->diagram->topology;
    nv_device device = nv_device_at(topology, index);
    double sum = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < device.link_count; i++) {
        uint32_t peer = nv_device_peer(topology, device, i);
        if (layout->levels[peer] < layout->levels[index]) {
            sum += layout->across[peer];
            count++;
        }
    }
    /* Rounded, so that devices with the same neighbours tie and keep their order. */
    return count > 0 ? round(1e9 * sum / count) : 0;
}

/* A cell takes whole nodes, or whole sets of devices with the same neighbours, if those are not too few. */
static uint32_t devices_per_cell(const nv_topology *topology, const member *members, uint32_t count)
{
    if (count <= MAX_CELLS)
        return 1;
    uint32_t node = nv_device_at(topology, members[0].device).node;
    uint32_t unit = 1;
    while (unit < count && (node == NV_NONE ? members[unit].across == members[0].across
                                            : nv_device_at(topology, members[unit].device).node == node))
        unit++;
    uint32_t cells = count / unit < 4 ? MAX_SHARED_CELLS : MAX_CELLS;
    if (count / unit < 4)
        unit = 1;
    uint32_t least = unit * ((count + unit * cells - 1) / (unit * cells));
    for (uint32_t size = least; size < 2 * least; size += unit)
        if (count % size == 0)
            return size;
    return least;
}

static void fill_band(layout *layout, uint32_t index)
{
    nv_diagram *diagram = layout->diagram;
    nv_band *band = &diagram->bands.items[index];
    member *members = NV_NEW(member, band->device_count);
    uint32_t count = 0;
    for (uint32_t device = 0; device < diagram->topology->device_count; device++)
        if (layout->band_firsts[device] == band->device)
            members[count++] = (member){device, mean_place_of_neighbours(layout, device)};
    qsort(members, count, sizeof(member), by_place);

    uint32_t size = devices_per_cell(diagram->topology, members, count);
    band->cell_count = (count + size - 1) / size;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t device = members[i].device;
        uint32_t place = i / size;
        if (i % size == 0)
            NV_PUSH(diagram->cells,
                    (nv_cell){index, device, device, .across = (place + 0.5) / band->cell_count});
        nv_cell *cell = &diagram->cells.items[diagram->cells.count - 1];
        cell->first = NV_MIN(cell->first, device);
        cell->last = NV_MAX(cell->last, device);
        cell->device_count++;
        layout->cell_of_device[device] = diagram->cells.count - 1;
        layout->across[device] = cell->across;
    }
    free(members);
}

static void find_edges(layout *layout)
{
    nv_diagram *diagram = layout->diagram;
    nv_map edges = {0};
    for (uint32_t i = 0; i < diagram->topology->link_count; i++) {
        nv_link link = nv_link_at(diagram->topology, i);
        uint32_t a = layout->cell_of_device[link.ends[0]];
        uint32_t b = layout->cell_of_device[link.ends[1]];
        nv_diagram_edge edge = {.cells = {NV_MIN(a, b), NV_MAX(a, b)}, .kind = link.spec->kind};
        uint64_t key = (uint64_t)edge.cells[0] << 32 | edge.cells[1];
        if (nv_map_get(&edges, key) == NV_NONE) {
            nv_map_put(&edges, key, diagram->edges.count);
            NV_PUSH(diagram->edges, edge);
        }
        diagram->edge_of_link[i] = nv_map_get(&edges, key);
        diagram->edges.items[diagram->edge_of_link[i]].link_count++;
        diagram->edges.items[diagram->edge_of_link[i]].line_gbs += nv_line_gbs(link, 0);
    }
    nv_map_free(&edges);
}

nv_diagram nv_diagram_lay_out(const nv_topology *topology)
{
    nv_diagram diagram = {.topology = topology, .edge_of_link = NV_NEW(uint32_t, topology->link_count)};
    layout layout = {&diagram, nv_hops_from_gpus(topology), NV_NEW(uint32_t, topology->device_count),
                     NV_NEW(uint32_t, topology->device_count), NV_NEW(double, topology->device_count)};
    find_bands(&layout);
    for (uint32_t level = 0; level <= MAX_LEVEL; level++)
        for (uint32_t band = 0; band < diagram.bands.count; band++)
            if (diagram.bands.items[band].level == level)
                fill_band(&layout, band);
    find_edges(&layout);
    free(layout.levels);
    free(layout.band_firsts);
    free(layout.cell_of_device);
    free(layout.across);
    return diagram;
}

void nv_diagram_free(nv_diagram *diagram)
{
    free(diagram->bands.items);
    free(diagram->cells.items);
    free(diagram->edges.items);
    free(diagram->edge_of_link);
    *diagram = (nv_diagram){0};
}

/* If one level of network switches was used, all are drawn: that the spines were idle is worth seeing. */
static void use_whole_networks(nv_diagram *diagram)
{
    for (uint32_t i = 0; i < diagram->edges.count; i++) {
        const uint32_t *cells = diagram->edges.items[i].cells;
        nv_band *a = &diagram->bands.items[diagram->cells.items[cells[0]].band];
        nv_band *b = &diagram->bands.items[diagram->cells.items[cells[1]].band];
        if (a->kind == NV_DEVICE_NET_SWITCH && b->kind == NV_DEVICE_NET_SWITCH)
            a->used = b->used = a->used || b->used;
    }
}

uint8_t *nv_diagram_measure(nv_diagram *diagram, const nv_row *row)
{
    uint8_t *loads = NV_NEW(uint8_t, diagram->edges.count);
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        uint32_t edge = diagram->edge_of_link[usage->link];
        long load =
            usage->counters.wire_bytes > 0 ? 1 + lround(100 * fmin(nv_link_utilisation(row, usage), 1)) : 0;
        bool outage = loads[edge] >= NV_LOAD_OUTAGE || usage->silent_ps + usage->isolated_ps > 0;
        loads[edge] = (uint8_t)(NV_MAX(load, loads[edge] % NV_LOAD_OUTAGE) + (outage ? NV_LOAD_OUTAGE : 0));
        for (int end = 0; end < 2 && loads[edge] > 0; end++)
            diagram->bands.items[diagram->cells.items[diagram->edges.items[edge].cells[end]].band].used =
                true;
    }
    use_whole_networks(diagram);
    return loads;
}
