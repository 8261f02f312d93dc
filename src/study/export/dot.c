/* Writes a machine as a Graphviz graph. */
#include "study/export/export.h"

#include "base/units.h"
#include "report/escape.h"
#include "topology/paths/graph.h"

static const struct {
    const char *shape, *colour;
    int row;
} device_styles[NV_DEVICE_KIND_COUNT] = {
    [NV_DEVICE_GPU] = {"box", "#c7e9a8", 1},
    [NV_DEVICE_NVSWITCH] = {"hexagon", "#9ed17a", 0},
    [NV_DEVICE_CPU] = {"box", "#c6dbef", 3},
    [NV_DEVICE_MEMORY] = {"box3d", "#e6eef7", 4},
    [NV_DEVICE_PCIE_SWITCH] = {"hexagon", "#e0e0e0", 2},
    [NV_DEVICE_NIC] = {"ellipse", "#fdd0a2", 4},
    [NV_DEVICE_NET_SWITCH] = {"hexagon", "#fdae6b", 5},
    [NV_DEVICE_STORAGE] = {"cylinder", "#dadaeb", 6},
};

static const char *const tier_colours[NV_TIER_COUNT] = {"#3f8f1f", "#707070", "#d9600b"};

/* Graphviz reads backslash escapes and HTML entities inside quotes. */
static void add_quoted(nv_text *out, const char *text)
{
    nv_text printable = {0};
    nv_add_printable(&printable, text);
    nv_text_add(out, "\"");
    for (const char *at = nv_text_get(&printable); *at; at++) {
        if (*at == '&')
            nv_text_add(out, "&amp;");
        else
            nv_text_add(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    }
    nv_text_add(out, "\"");
    nv_text_free(&printable);
}

static void add_device(nv_text *out, const nv_topology *topology, nv_device device)
{
    nv_text_add(out, "  ");
    add_quoted(out, nv_device_name(topology, device.index).text);
    nv_text_add(out, " [shape=%s, fillcolor=\"%s\"];\n", device_styles[device.kind].shape,
                device_styles[device.kind].colour);
}

static void add_devices(nv_text *out, const nv_topology *topology)
{
    nv_text *nodes = NV_NEW(nv_text, topology->node_count);
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        bool boxed = topology->node_count > 1 && device.node != NV_NONE;
        add_device(boxed ? &nodes[device.node] : out, topology, device);
    }
    for (uint32_t node = 0; node < topology->node_count; node++) {
        if (nodes[node].length > 0)
            nv_text_add(out, "  subgraph cluster_%u {\n  label=\"node %u\";\n%s  }\n", node, node,
                        nodes[node].chars);
        nv_text_free(&nodes[node]);
    }
    free(nodes);
}

static void add_edge(nv_text *out, const nv_topology *topology, uint32_t from, const nv_edge *edge)
{
    const char *kind = nv_link_kind_name(edge->kind);
    uint32_t links = edge->links[NV_VIEW_WHOLE];
    nv_text_add(out, "  ");
    add_quoted(out, nv_device_name(topology, from).text);
    nv_text_add(out, " -- ");
    add_quoted(out, nv_device_name(topology, edge->peer).text);
    nv_text_add(out, " [color=\"%s\", tooltip=\"%u x %s, %s\"", tier_colours[nv_link_tier(edge->kind)], links,
                kind, nv_show_gbs(NV_MAX(edge->out_gbs[NV_VIEW_WHOLE], edge->in_gbs[NV_VIEW_WHOLE])).text);
    if (edge->kind == NV_LINK_SOCKET)
        nv_text_add(out, ", constraint=false");
    if (links > 1)
        nv_text_add(out, ", label=\"%u\", penwidth=2", links);
    nv_text_add(out, "];\n");
}

/* dot puts an edge's first end above its second. Upper NVSwitches are numbered after those below them. */
static bool is_drawn_above(const nv_topology *topology, uint32_t first, uint32_t second)
{
    nv_device_kind kind = nv_device_at(topology, first).kind;
    int gap = device_styles[nv_device_at(topology, second).kind].row - device_styles[kind].row;
    return gap != 0 ? gap > 0 : (first > second) == (kind == NV_DEVICE_NVSWITCH);
}

void nv_export_dot(nv_text *out, const nv_topology *topology)
{
    nv_graph graph;
    nv_graph_init(&graph, topology);
    nv_text_add(out, "graph ");
    add_quoted(out, topology->name);
    nv_text_add(out,
                " {\n  graph [fontname=Helvetica, ranksep=0.9, overlap=false];\n"
                "  node [fontname=Helvetica, style=filled];\n  edge [fontname=Helvetica, fontsize=10];\n");
    add_devices(out, topology);
    for (const nv_layer *layer = graph.layers; layer < graph.layers + NV_TIER_COUNT; layer++) {
        for (uint32_t from = 0; from < topology->device_count; from++) {
            NV_EACH_EDGE (edge, layer, from) {
                if (is_drawn_above(topology, from, edge->peer))
                    add_edge(out, topology, from, edge);
            }
        }
    }
    nv_text_add(out, "}\n");
    nv_graph_free(&graph);
}
