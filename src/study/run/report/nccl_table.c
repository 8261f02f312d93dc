/* Prints a run's header, rows and footer in the columns of nccl-tests. */
#include "study/run/report/nccl_table.h"

#include "base/units.h"
#include "report/escape.h"
#include "study/run/explain.h"
#include "study/run/trust/trust.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_RANKS_LISTED = 72
};

static void add_comments(nv_text *text, const char *label, const nv_strings *values)
{
    for (uint32_t i = 0; i < values->count; i++) {
        nv_text_add(text, "# %s ", label);
        nv_add_printable(text, values->items[i]);
        nv_text_add(text, "\n");
    }
}

static void add_title(const nv_run *run, nv_text *text)
{
    nv_text_add(text, "# nvsim %s: a simulation of ", NVSIM_VERSION);
    nv_add_printable(text, run->topology->name);
    nv_text_add(text, ", seed %" PRIu64 "\n", run->config->sim.seed);
    add_comments(text, "set", &run->config->settings);
    add_comments(text, "which also changes", &run->config->side_effects);
    add_comments(text, "env", &run->topology->nccl.env.assignments);
    add_comments(text, "fault", &run->config->sim.faults);
    nv_text_add(text, "#\n");
}

/* As nccl-tests describes its range, or "list" for sizes that make none. */
static void add_size_range(const nv_run_config *config, nv_text *text)
{
    const uint64_t *sizes = config->sizes_bytes.items;
    uint32_t count = config->sizes_bytes.count;
    uint64_t factor = count > 1 && sizes[0] > 0 ? sizes[1] / sizes[0] : 2;
    uint64_t min_bytes = sizes[0];
    uint64_t max_bytes = sizes[0];
    bool geometric = factor > 1;
    bool linear = true;
    for (uint32_t i = 1; i < count; i++) {
        geometric = geometric && sizes[i] / factor == sizes[i - 1] && sizes[i] % factor == 0;
        linear = linear && sizes[i] > sizes[i - 1] && sizes[i] - sizes[i - 1] == sizes[1] - sizes[0];
        min_bytes = NV_MIN(min_bytes, sizes[i]);
        max_bytes = NV_MAX(max_bytes, sizes[i]);
    }
    nv_text_add(text, "minBytes %" PRIu64 " maxBytes %" PRIu64 " step: ", min_bytes, max_bytes);
    if (geometric)
        nv_text_add(text, "%" PRIu64 "(factor)", factor);
    else if (linear)
        nv_text_add(text, "%" PRIu64 "(bytes)", sizes[1] - sizes[0]);
    else
        nv_text_add(text, "0(list)");
}

static uint32_t place_in_node(const nv_topology *topology, nv_device device)
{
    uint32_t place = 0;
    for (uint32_t i = 0; i < device.index; i++) {
        nv_device other = nv_device_at(topology, i);
        place += other.kind == device.kind && other.node == device.node;
    }
    return place;
}

static void add_devices(const nv_run *run, const nv_collective *collective, nv_text *text)
{
    const nv_topology *topology = run->topology;
    bool split = run->group_count > 1;
    uint32_t count = collective->rank_count * run->group_count;
    nv_text_add(text, "#\n# Using devices\n");
    if (count > MAX_RANKS_LISTED) {
        nv_text_add(text, "#  %u GPUs, not listed\n", count);
        return;
    }
    for (uint32_t rank = 0; rank < count; rank++) {
        nv_device device = nv_device_at(topology, (split ? run->gpu_devices : collective->devices)[rank]);
        char host[24];
        snprintf(host, sizeof host, "node%u", device.node == NV_NONE ? 0 : device.node);
        nv_text_add(text, "#  Rank %2u Group %2u Pid      0 on %10s device %2u [", rank,
                    split ? run->groups[rank] : 0, host, place_in_node(topology, device));
        nv_add_printable(text, nv_device_name(topology, device.index).text);
        nv_text_add(text, "] ");
        nv_add_printable(text, device.spec->model);
        nv_text_add(text, "\n");
    }
}

static void add_header(const nv_run *run, const nv_run_row *row, nv_text *text)
{
    const nv_collective *collective = &row->collective;
    nv_text_add(text, "# Collective test starting: %s_perf\n", nv_collective_names[collective->kind]);
    if (collective->msccl)
        add_comments(text, "algo-file", &(nv_strings){.items = (char **)&run->config->algo_file, .count = 1});
    else if (collective->algo != NV_ALGO_AUTO)
        nv_text_add(text, "# NCCL_ALGO=%s\n", nv_algo_names[collective->algo]);
    if (collective->proto != NV_PROTO_AUTO)
        nv_text_add(text, "# NCCL_PROTO=%s\n", nv_proto_names[collective->proto]);
    if (run->group_count > 1)
        nv_text_add(text, "# %u groups of %u GPUs side by side\n", run->group_count, collective->rank_count);
    nv_text_add(text, "# nThread 1 nGpus %u ", collective->rank_count);
    add_size_range(run->config, text);
    nv_text_add(text, " warmup iters: 0 iters: %u agg iters: 1 validation: %d graph: %u\n",
                run->config->iterations, row->outcome.wrong >= 0, run->config->graph_launches);
    add_devices(run, collective, text);

    static const char titles[] = "     time   algbw   busbw  #wrong";
    static const char units[] = "     (us)  (GB/s)  (GB/s)";
    nv_text_add(text, "#\n#%74s%31s\n", "out-of-place", "in-place");
    nv_text_add(text, "#       size         count      type   redop    root%s%s\n", titles, titles);
    nv_text_add(text, "#        (B)    (elements)%26s%s%8s%s\n", "", units, "", units);
}

/* What was chosen for a row and what limits it, for the caller to free. */
static char *describe(const nv_run *run, const nv_run_row *row)
{
    nv_text text = {0};
    nv_text_add(&text, "# algo %s, proto %s, fidelity %s, bottleneck %s", nv_algo_names[row->outcome.algo],
                nv_proto_names[row->outcome.proto], nv_fidelity_names[row->sim.fidelity],
                nv_explain(run->topology, row).bottleneck);
    if (row->rank_count != row->collective.rank_count)
        nv_text_add(&text, ", rebuilt on %u GPUs", row->rank_count);
    return text.chars;
}

/* A row's evidence and interval, for the caller to free. */
static char *describe_trust(const nv_run *run, const nv_run_row *row)
{
    nv_trust trust = nv_row_trust(run->topology, row);
    nv_assumption assumption = nv_deciding_assumption(run->topology, row);
    double low = row->time_us > 0 ? trust.time_low_us / row->time_us : 1;
    return nv_format("# evidence %s, 80%% interval of time %+.0f%% to %+.0f%%%s%s",
                     nv_evidence_names[trust.evidence], 100 * (low - 1), 100 * (1 / low - 1),
                     assumption.path[0] ? ", decided by the assumed " : "", assumption.path);
}

/* A comment is repeated only when it changes. */
static void add_comment(const nv_run *run, const nv_run_row *row, bool opens_table,
                        char *(*write)(const nv_run *, const nv_run_row *), nv_text *text)
{
    char *comment = write(run, row), *earlier = opens_table ? NULL : write(run, row - 1);
    if (!earlier || strcmp(comment, earlier) != 0)
        nv_text_add(text, "%s\n", comment);
    free(comment);
    free(earlier);
}

/* A large value loses decimals, so that the column keeps its width. */
static void add_figure(nv_text *text, double value, int width)
{
    int decimals = 2;
    while (decimals > 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    nv_text_add(text, " %*.*f", width, decimals, value);
}

static void add_figures(const nv_run *run, const nv_run_row *row, nv_text *text)
{
    nv_collective_kind kind = row->collective.kind;
    uint32_t parts = nv_collectives[kind].split ? row->rank_count : 1;
    uint64_t count = row->size_bytes / nv_datatype_bytes(run->config->datatype) / parts;
    nv_text_add(text, "%12" PRIu64 "  %12" PRIu64 "  %8s  %6s  %6d", row->size_bytes, count,
                nv_datatype_names[run->config->datatype],
                nv_collectives[kind].reduces || kind == NV_SENDRECV ? nv_op_names[run->config->op] : "none",
                nv_collectives[kind].rooted ? (int)row->collective.root : -1);

    /* Where the buffers lie changes nothing on the links, so both halves show the one simulation. */
    bool never_in_place = kind == NV_SENDRECV || kind == NV_ALLTOALL || kind == NV_ALLTOALLV;
    for (int half = 0; half < 2; half++) {
        add_figure(text, row->time_us, 8);
        add_figure(text, row->algbw_gbs, 7);
        add_figure(text, row->busbw_gbs, 7);
        if (row->outcome.wrong < 0 || (half == 1 && never_in_place))
            nv_text_add(text, " %7s", "N/A");
        else
            nv_text_add(text, " %7" PRId64, row->outcome.wrong);
    }
    nv_text_add(text, "\n");
}

static uint32_t rows_in_table(const nv_run *run)
{
    return (run->rows.count - 1) % run->config->sizes_bytes.count + 1;
}

void nv_nccl_table_add_row(const nv_run *run, nv_text *text)
{
    const nv_run_row *row = &run->rows.items[run->rows.count - 1];
    bool opens_table = rows_in_table(run) == 1;
    if (run->rows.count == 1)
        add_title(run, text);
    if (opens_table)
        add_header(run, row, text);
    if (row->sim.failed) {
        nv_text_add(text, "# FAILED at %s: ", nv_show_size(row->size_bytes).text);
        nv_add_printable(text, nv_job_failure_error(&row->sim.failure).message);
        nv_text_add(text, "\n");
        return;
    }

    add_comment(run, row, opens_table, describe_trust, text);
    add_comment(run, row, opens_table, describe, text);
    add_figures(run, row, text);
}

void nv_nccl_table_end_row(const nv_run *run, nv_text *text)
{
    uint32_t count = rows_in_table(run);
    const nv_run_row *rows = run->rows.items + run->rows.count - count;
    if (count < run->config->sizes_bytes.count || rows[count - 1].sim.failed)
        return;
    int64_t wrong = 0;
    double sum_gbs = 0;
    for (uint32_t i = 0; i < count; i++) {
        wrong += NV_MAX(rows[i].outcome.wrong, 0);
        sum_gbs += rows[i].busbw_gbs;
    }
    nv_text_add(text, "# Out of bounds values : %" PRId64 " %s\n", wrong, wrong > 0 ? "FAILED" : "OK");
    nv_text_add(text, "# Avg bus bandwidth    : %g\n#\n", sum_gbs / count);
    nv_text_add(text, "# Collective test concluded: %s_perf\n#\n",
                nv_collective_names[rows->collective.kind]);
}
