/* Writes the documents of `nvsim info` as text for a terminal. */
#include "study/info/machine.h"

#include "base/units.h"
#include "report/escape.h"
#include "report/fields.h"
#include "report/table.h"

#include <math.h>
#include <string.h>

static void add_counts(nv_text *out, const cJSON *machine)
{
    static const nv_column counts[] = {{"nodes", "Nodes", 0},
                                       {"nvswitches", "NVSwitch chips", 0},
                                       {"nvlinks", "NVLinks", 0},
                                       {"cpus", "CPUs", 0},
                                       {"pcie_switches", "PCIe switches", 0},
                                       {"nics", "NICs", 0},
                                       {"net_switches", "Network switches", 0},
                                       {"storage_devices", "Storage devices", 0},
                                       {"cables", "Cables", 0}};
    nv_text_add(out, "%-20s%.0f x ", "GPUs", nv_number(machine, "gpus"));
    nv_add_printable(out, nv_string(machine, "gpu_model"));
    nv_text_add(out, "\n");
    for (const nv_column *count = counts; count < counts + NV_COUNT(counts); count++) {
        if (nv_number(machine, count->key) > 0)
            nv_text_add(out, "%-20s%.0f\n", count->title, nv_number(machine, count->key));
    }
}

static void add_bisection(nv_text *out, const cJSON *machine)
{
    bool needs_cpus = nv_number(machine, "bisection_gbs") == 0;
    double rate_gbs = nv_number(machine, needs_cpus ? "bisection_through_cpus_gbs" : "bisection_gbs");
    nv_text_add(out, "%-20s%s%s\n", "Bisection", nv_show_gbs(rate_gbs).text,
                needs_cpus && rate_gbs > 0 ? " through CPUs: no path between the halves avoids one" : "");
}

static void add_summary(nv_text *out, const cJSON *machine)
{
    if (nv_number(machine, "nvlink_domains") > 0) {
        double domains = nv_number(machine, "nvlink_domains");
        double largest = nv_number(machine, "largest_domain_gpus");
        nv_text_add(out, "%-20s%.0f of %s%.0f GPUs\n", "NVLink domains", domains,
                    domains * largest == nv_number(machine, "gpus") ? "" : "up to ", largest);
        nv_text_add(out, "%-20s%s\n", "NVLink per GPU",
                    nv_show_gbs(nv_number(machine, "gpu_nvlink_gbs")).text);
    }
    if (nv_number(machine, "gpus") > 1) {
        add_bisection(out, machine);
        nv_text_add(out, "%-20s%.0f, carrying %s\n", "Rings", nv_number(machine, "rings"),
                    nv_show_gbs(nv_number(machine, "ring_gbs")).text);
    }
    nv_text_add(out, "%-20s%.0f GB", "Addressable memory", nv_number(machine, "memory_gb"));
    if (nv_number(machine, "memory_gb") > nv_number(machine, "gpu_memory_gb"))
        nv_text_add(out, ", of which %.0f GB is on the GPUs", nv_number(machine, "gpu_memory_gb"));
    nv_text_add(out, "\n");
}

static void add_section(nv_text *out, const char *title, const cJSON *rows, const nv_column *columns)
{
    if (cJSON_GetArraySize(rows) == 0)
        return;
    nv_text_add(out, "\n%s\n", title);
    nv_write_table(out, rows, columns);
}

static void add_tiers(nv_text *out, const cJSON *machine)
{
    static const nv_column columns[] = {{"tier", "tier", 0},
                                        {"gpu_gbs", "GB/s per GPU", 1},
                                        {"node_gbs", "GB/s per node", 1},
                                        {"fraction", "ratio", 0},
                                        {0}};
    cJSON *rows = cJSON_Duplicate(nv_member(machine, "tiers"), true);
    for (cJSON *row = rows->child; row; row = row->next) {
        double ratio = nv_number(row, "ratio");
        char *fraction =
            ratio < 1 && ratio > 0 ? nv_format("1/%g", round(10 / ratio) / 10) : nv_format("%.3g", ratio);
        cJSON_AddStringToObject(row, "fraction", fraction);
        free(fraction);
    }
    add_section(out, "Tiers (line rates, in one direction)", rows, columns);
    cJSON_Delete(rows);
}

static void add_links_and_paths(nv_text *out, const cJSON *machine)
{
    static const nv_column links[] = {{"kind", "kind", 0},          {"generation", "generation", 0},
                                      {"from", "between", 0},       {"to", "and", 0},
                                      {"count", "links", 0},        {"lanes", "lanes", 0},
                                      {"link_gbs", "GB/s each", 2}, {"medium", "medium", 0},
                                      {"cables", "cables", 0},      {0}};
    static const nv_column paths[] = {{"tier", "tier", 0},
                                      {"hops", "links", 0},
                                      {"switch_hops", "switches", 0},
                                      {"relays", "relays", 0},
                                      {"pairs_pct", "% of pairs", 1},
                                      {"rate_gbs", "GB/s", 1},
                                      {"latency_us", "latency us", 2},
                                      {"from", "such as", 0},
                                      {"to", "to", 0},
                                      {0}};
    add_section(out, "Links", nv_member(machine, "links"), links);
    char *title = nv_number(machine, "path_senders") < nv_number(machine, "gpus")
                      ? nv_format("Hops between GPUs (from %.0f of them)", nv_number(machine, "path_senders"))
                      : nv_strdup("Hops between GPUs");
    add_section(out, title, nv_member(machine, "paths"), paths);
    free(title);
}

static bool matrix_has(const cJSON *matrix, const char *prefix)
{
    for (const cJSON *row = matrix->child; row; row = row->next) {
        for (const cJSON *cell = nv_member(row, "connections")->child; cell; cell = cell->next) {
            if (strncmp(cell->valuestring, prefix, strcspn(prefix, "#")) == 0)
                return true;
        }
    }
    return false;
}

static void add_legend(nv_text *out, const cJSON *matrix)
{
    static const char *const meanings[][2] = {{"NV#", "this many NVLinks"},
                                              {"PIX", "one PCIe switch"},
                                              {"PXB", "several PCIe switches"},
                                              {"PHB", "one CPU"},
                                              {"NODE", "one CPU"},
                                              {"SYS", "the link between CPUs"},
                                              {"NET", "the network, or GPUs that pass data on"}};
    const char *separator = "Through: ";
    for (size_t i = 0; i < NV_COUNT(meanings); i++) {
        if (matrix_has(matrix, meanings[i][0])) {
            nv_text_add(out, "%s%s = %s", separator, meanings[i][0], meanings[i][1]);
            separator = "; ";
        }
    }
    nv_text_add(out, "\n");
}

static void add_matrix(nv_text *out, const cJSON *machine)
{
    const cJSON *matrix = nv_member(machine, "matrix");
    if (cJSON_GetArraySize(matrix) < 2)
        return;
    nv_text_add(out, "\nConnections%s, as nvidia-smi topo -m shows them\n%6s",
                nv_number(machine, "nodes") > 1 ? " in the first node" : "", "");
    for (const cJSON *row = matrix->child; row; row = row->next)
        nv_text_add(out, "%-*s", row->next ? 6 : 0, nv_string(row, "label"));
    for (const cJSON *row = matrix->child; row; row = row->next) {
        nv_text_add(out, "\n%-6s", nv_string(row, "label"));
        for (const cJSON *cell = nv_member(row, "connections")->child; cell; cell = cell->next)
            nv_text_add(out, "%-*s", cell->next ? 6 : 0,
                        strcmp(cell->valuestring, "X") == 0 ? " X" : cell->valuestring);
    }
    nv_text_add(out, "\n\n");
    add_legend(out, matrix);
}

void nv_machine_text(nv_text *out, const cJSON *machine)
{
    nv_add_printable(out, nv_string(machine, "name"));
    nv_text_add(out, *nv_string(machine, "description") ? ": " : "");
    nv_add_printable(out, nv_string(machine, "description"));
    nv_text_add(out, "\n\n");
    add_counts(out, machine);
    add_summary(out, machine);
    add_tiers(out, machine);
    add_links_and_paths(out, machine);
    add_matrix(out, machine);
}

/* A cell that is too long for its column ends the line, and the next cell keeps its place on a new one. */
static void add_parameter(nv_text *out, const char *const *cells)
{
    static const int starts[] = {0, 33, 47, 58};
    for (size_t i = 0; i < NV_COUNT(starts); i++) {
        nv_text cell = {0};
        nv_add_printable(&cell, cells[i]);
        int next = i + 1 < NV_COUNT(starts) ? starts[i + 1] : 0;
        if (starts[i] + (int)cell.length < next) {
            nv_text_add(out, "%-*s", next - starts[i], nv_text_get(&cell));
        } else {
            nv_write_wrapped(out, nv_text_get(&cell), starts[i]);
            nv_text_add(out, "%*s", next, "");
        }
        nv_text_free(&cell);
    }
}

void nv_parameters_text(nv_text *out, const cJSON *document)
{
    add_parameter(out, (const char *const[]){"parameter", "value", "origin", "meaning"});
    for (const cJSON *row = nv_member(document, "parameters")->child; row; row = row->next)
        add_parameter(out, (const char *const[]){nv_string(row, "path"), nv_string(row, "value"),
                                                 nv_string(row, "origin"), nv_string(row, "help")});
    nv_text_add(out,
                "\nChange one with --set PARAMETER=VALUE. --format csv or json adds each value's source.\n");
}

void nv_shipped_text(nv_text *out, const cJSON *document)
{
    static const nv_column columns[] = {{"name", "machine", 0},
                                        {"gpus", "GPUs", 0},
                                        {"nodes", "nodes", 0},
                                        {"description", "description", 0},
                                        {0}};
    nv_write_table(out, nv_member(document, "machines"), columns);
}
