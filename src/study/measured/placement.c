/* Puts each host of a log on a node, and each rank on a GPU of it. */
#include "study/measured/placement.h"

#include "topology/import/host.h"

#include <string.h>

uint32_t nv_gpu_in_node(const nv_topology *topology, uint32_t node, uint32_t place)
{
    /* GPUs are numbered node by node. */
    uint32_t first = 0;
    for (uint32_t end = topology->gpu_count; first < end;) {
        uint32_t middle = (first + end) / 2;
        if (nv_device_at(topology, topology->gpus[middle]).node < node)
            first = middle + 1;
        else
            end = middle;
    }
    uint32_t gpu = first + place;
    return gpu < topology->gpu_count && nv_device_at(topology, topology->gpus[gpu]).node == node ? gpu
                                                                                                 : NV_NONE;
}

/* A host is a node. Within it a rank takes its device's number or, without `by_device`, the next GPU. */
static bool place_on_nodes(const nv_topology *topology, const nv_nccl_rank *ranks, uint32_t count,
                           bool by_device, nv_indices *gpus)
{
    uint32_t *placed = NV_NEW(uint32_t, topology->node_count);
    bool *taken = NV_NEW(bool, topology->gpu_count);
    gpus->count = 0;
    for (const nv_nccl_rank *rank = ranks; rank < ranks + count && rank->host < topology->node_count;
         rank++) {
        uint32_t gpu = nv_gpu_in_node(topology, rank->host, by_device ? rank->device : placed[rank->host]++);
        if (gpu == NV_NONE || taken[gpu])
            break;
        taken[gpu] = true;
        NV_PUSH(*gpus, gpu);
    }
    free(placed);
    free(taken);
    return gpus->count == count;
}

/* A card that import does not know is the machine's if its name holds the model's. */
static bool is_model(const char *gpu_name, const char *model)
{
    if (!*gpu_name || strcmp(gpu_name, model) == 0)
        return true;
    nv_host host = {0};
    const nv_card *card =
        nv_host_load_cards(&host, &(nv_error){0}) ? nv_host_card_named(&host, gpu_name) : NULL;
    char *family = nv_format("%.*s", (int)strcspn(model, "_"), model);
    bool same = card ? strcmp(card->model, model) == 0 : strcasestr(gpu_name, family) != NULL;
    free(family);
    free(host.cards.items);
    return same;
}

static void check_gpus(nv_measured *measured, const nv_nccl_table *table, nv_measured_curve *curve)
{
    const nv_topology *topology = measured->study.topology;
    uint32_t first = NV_MIN(curve->gpus.items[0], topology->gpu_count - 1);
    const char *model = nv_device_at(topology, topology->gpus[first]).spec->model;
    const char *const names[] = {table->gpu_name, table->other_gpu_name};
    for (size_t i = 0; i < NV_COUNT(names); i++) {
        if (is_model(names[i], model))
            continue;
        curve->has_other_gpus = true;
        nv_strings_format_once(&measured->warnings, "%s: it ran %son %s, and %s has %s", curve->log,
                               i > 0 ? "partly " : "", names[i], topology->name, model);
    }
}

static void place_as_listed(nv_measured *measured, const nv_nccl_log *log, const nv_nccl_table *table,
                            uint32_t count, nv_measured_curve *curve)
{
    const nv_topology *topology = measured->study.topology;
    const nv_nccl_rank *ranks = log->ranks.items + table->first_rank;
    /* Where each process sees only its own GPU, every rank says device 0. */
    if (table->listed_ranks == count && (place_on_nodes(topology, ranks, count, true, &curve->gpus) ||
                                         place_on_nodes(topology, ranks, count, false, &curve->gpus))) {
        for (uint32_t host = 0; host < table->host_count; host++)
            nv_strings_add(&curve->hosts, log->hosts.items[table->first_host + host]);
        return;
    }
    curve->gpus.count = 0;
    curve->has_other_hosts = table->listed_ranks == count;
    if (curve->has_other_hosts)
        nv_strings_format_once(&measured->warnings,
                               "%s: its %u ranks ran on %u host%s, which do not match the %u node%s of %s; "
                               "simulating the first %u GPUs, which is not the same run",
                               curve->log, count, table->host_count, table->host_count == 1 ? "" : "s",
                               topology->node_count, topology->node_count == 1 ? "" : "s", topology->name,
                               count);
    else if (table->listed_ranks > 0)
        nv_strings_format_once(
            &measured->warnings,
            "%s: its list of %u device%s is unused, as the rows are of %u ranks; simulating "
            "the first %u GPUs",
            curve->log, table->listed_ranks, table->listed_ranks == 1 ? "" : "s", count, count);
}

bool nv_place_ranks(nv_measured *measured, const nv_nccl_log *log, const nv_nccl_table *table, uint32_t count,
                    nv_measured_curve *curve, nv_error *error)
{
    const nv_topology *topology = measured->study.topology;
    if (count > topology->gpu_count)
        return nv_fail(
            error, NV_BAD_INPUT,
            "these rows ran on %u GPUs, and %s has %u; name a machine that is large enough, or resize "
            "a cluster with --set nodes=N",
            count, topology->name, topology->gpu_count);
    bool is_told = measured->gpus.count > 0 && measured->gpu_count == 0; /* by --gpus; -g only counts */
    if (!is_told)
        place_as_listed(measured, log, table, count, curve);
    for (uint32_t rank = curve->gpus.count; rank < count; rank++)
        NV_PUSH(curve->gpus, is_told ? measured->gpus.items[rank] : rank);
    check_gpus(measured, table, curve);
    return true;
}

/* Whether ranks share a group just when (rank & mask) / divisor % modulus is the same. */
static bool gives_groups(const nv_nccl_rank *ranks, uint32_t count, uint32_t mask, uint32_t divisor,
                         uint32_t modulus)
{
    nv_interner groups = {0}; /* numbered as they come, as the log's are */
    bool same = true;
    for (uint32_t rank = 0; same && rank < count; rank++)
        same = nv_intern(&groups, &(uint32_t){(rank & mask) / divisor % modulus}, sizeof(uint32_t)) ==
               ranks[rank].group;
    nv_interner_free(&groups);
    return same;
}

bool nv_find_split(const nv_nccl_log *log, const nv_nccl_table *table, nv_nccl_facts *facts, nv_error *error)
{
    uint32_t count = table->listed_ranks, groups = table->group_count, mask = 0;
    if (groups < 2)
        return true;
    /* The list outweighs the variables, which count processes and not ranks. */
    if (nv_facts_get(facts, "NCCL_TESTS_SPLIT_MASK="))
        nv_facts_set(facts, nv_strdup("NCCL_TESTS_SPLIT_MASK="));
    const nv_nccl_rank *ranks = log->ranks.items + table->first_rank;
    for (uint32_t bit = 1; bit < count; bit *= 2)
        mask |= ranks[bit].group != ranks[0].group ? bit : 0;
    if (gives_groups(ranks, count, UINT32_MAX, 1, groups))
        nv_facts_set(facts, nv_format("NCCL_TESTS_SPLIT=MOD %u", groups));
    else if (gives_groups(ranks, count, UINT32_MAX, count / groups, UINT32_MAX))
        nv_facts_set(facts, nv_format("NCCL_TESTS_SPLIT=DIV %u", count / groups));
    else if (gives_groups(ranks, count, mask, 1, UINT32_MAX))
        nv_facts_set(facts, nv_format("NCCL_TESTS_SPLIT=AND %u", mask));
    else
        return nv_fail(error, NV_BAD_INPUT, "no NCCL_TESTS_SPLIT gives the %u groups of its device list",
                       groups);
    return true;
}
