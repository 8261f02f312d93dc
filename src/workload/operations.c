/* Reads a job file's list of operations into a graph, and names any cycle among them. */
#include "workload/operations.h"

#include "base/limits.h"
#include "base/text/suggest.h"
#include "base/units.h"
#include "collective/options.h"

#include <string.h>

static const char *const compute_keys[] = {"name", "after", "compute", NULL};
static const char *const copy_keys[] = {"name", "after", "collective", "kind", "size",
                                        "gpus", "from",  "to",         "read", NULL};
static const char *const collective_keys[] = {"name", "after", "collective", "kind", "size",    "gpus",
                                              "algo", "proto", "root",       "skew", "compute", NULL};

typedef struct {
    const char *name;
    const nv_json *source;
    nv_operation operation;
    nv_indices after; /* entries */
    uint32_t visited; /* of `after`, while it is being placed */
    bool open;
    uint32_t placed; /* its operation, or NV_NONE */
} entry;

typedef struct {
    const nv_topology *topology;
    nv_job *job;
    entry *entries;    /* in the file's order */
    nv_interner names; /* numbered as the entries are */
    uint32_t count;
    uint64_t ranks;
} list_reader;

bool nv_job_join_list(const nv_json *value, nv_text *text, nv_error *error)
{
    bool is_list = value->type == NV_JSON_ARRAY;
    for (uint32_t i = 0; i < (is_list ? value->count : 1); i++) {
        const char *item = NULL;
        if (!nv_json_scalar(is_list ? &value->items[i] : value, &item, error))
            return false;
        nv_text_add(text, "%s%s", i > 0 ? "," : "", item);
    }
    return true;
}

bool nv_job_parse_gpus(const char *text, const nv_topology *topology, nv_indices *devices, nv_error *error)
{
    devices->count = 0;
    if (!nv_parse_indices(text, topology->gpu_count, devices, error))
        return false;
    for (uint32_t i = 0; i < devices->count; i++)
        devices->items[i] = topology->gpus[devices->items[i]];
    return true;
}

static bool read_gpus(const nv_json *value, const nv_topology *topology, nv_indices *devices, nv_error *error)
{
    if (!value) {
        for (uint32_t i = 0; i < topology->gpu_count; i++)
            NV_PUSH(*devices, topology->gpus[i]);
        return true;
    }
    nv_text text = {0};
    bool ok =
        nv_job_join_list(value, &text, error) &&
        (nv_job_parse_gpus(nv_text_get(&text), topology, devices, error) || nv_json_fail_in(value, error));
    nv_text_free(&text);
    return ok;
}

static bool read_memory(const nv_json *value, const nv_topology *topology, nv_indices *devices,
                        nv_error *error)
{
    const char *name = NULL;
    if (!value || !nv_json_string(value, &name, error))
        return false;
    uint32_t device = nv_topology_find(topology, name);
    if (device == NV_NONE)
        return nv_json_fail(value, error, "%s has no device '%.60s'; `nvsim export --to json` lists them",
                            topology->name, name);
    nv_device_kind kind = nv_device_at(topology, device).kind;
    if (kind != NV_DEVICE_GPU && kind != NV_DEVICE_MEMORY && kind != NV_DEVICE_STORAGE)
        return nv_json_fail(value, error, "%s holds no data; name a GPU, a host memory or storage", name);
    NV_PUSH(*devices, device);
    return true;
}

static bool read_ends(const nv_json *source, const nv_topology *topology, nv_indices *devices,
                      nv_error *error)
{
    const nv_json *gpus = nv_json_get(source, "gpus");
    bool named = nv_json_get(source, "from") || nv_json_get(source, "to");
    if (gpus && named)
        return nv_json_fail(gpus, error, "a p2p has \"gpus\" or \"from\" and \"to\", not both; remove one");
    bool ok = gpus ? read_gpus(gpus, topology, devices, error)
                   : read_memory(nv_json_need(source, "from", error), topology, devices, error) &&
                         read_memory(nv_json_need(source, "to", error), topology, devices, error);
    if (ok && (devices->count != 2 || devices->items[0] == devices->items[1]))
        return nv_json_fail(source, error, "a p2p joins two different devices; name exactly two");
    return ok;
}

static bool read_details(const nv_json *source, nv_collective *collective, nv_error *error)
{
    const nv_json *size = nv_json_need(source, "size", error);
    const nv_json *root = nv_json_get(source, "root"), *skew = nv_json_get(source, "skew");
    const nv_option_group details = {.rows =
                                         (const nv_option[]){NV_ALGO_ROW(nv_collective, algo, ),
                                                             NV_PROTO_ROW(nv_collective, proto, ),
                                                             {"root", NV_FIELD(count, nv_collective, root),
                                                              .max = collective->rank_count - 1},
                                                             NV_SKEW_ROW(nv_collective, skew, ),
                                                             {"read", NV_FIELD(flag, nv_collective, read)},
                                                             {0}}};
    if (!size || !nv_json_size(size, &collective->size_bytes, error) ||
        !nv_options_read((const nv_option_group *[]){&details, NULL}, &(nv_config){&source->node, source},
                         collective, error))
        return false;
    if (collective->size_bytes > NV_MAX_MESSAGE_BYTES)
        return nv_json_fail(size, error, "it is above the limit of %d TiB; split the operation",
                            NV_MAX_MESSAGE_TIB);
    if (root && !nv_collectives[collective->kind].rooted)
        return nv_json_fail(root, error, "only broadcast and reduce have a root; remove it");
    if (skew && collective->kind != NV_ALLTOALL)
        return nv_json_fail(skew, error, "only alltoall has a skew; remove it");
    return true;
}

static bool read_collective(list_reader *reader, const nv_json *source, nv_operation *operation,
                            nv_error *error)
{
    uint32_t kind = 0, work = NV_WORK_OTHER - 1;
    if (!nv_json_choice(nv_json_get(source, "collective"), "collective", nv_collective_names, &kind, error) ||
        !nv_json_check_keys(source, kind == NV_P2P ? copy_keys : collective_keys, error) ||
        !nv_json_choice(nv_json_get(source, "kind"), "kind", nv_work_names + 1, &work, error))
        return false;

    nv_indices devices = {0};
    bool ok = kind == NV_P2P ? read_ends(source, reader->topology, &devices, error)
                             : read_gpus(nv_json_get(source, "gpus"), reader->topology, &devices, error);
    nv_wave wave = {{.kind = (nv_collective_kind)kind, .devices = devices.items, .rank_count = devices.count},
                    1};
    ok = ok && read_details(source, &wave.collective, error);
    if (ok) {
        nv_job_graph *graph = &reader->job->graph;
        uint32_t known = graph->waves.count;
        *operation = (nv_operation){.work = (nv_work)(work + 1), .wave = nv_job_graph_add_wave(graph, &wave)};
        reader->ranks += operation->wave == known ? devices.count : 0;
    }
    free(devices.items);
    if (ok && reader->ranks > NV_MAX_JOB_RANKS)
        return nv_json_fail(source, error, "the collectives so far have over %d ranks in all; use fewer",
                            NV_MAX_JOB_RANKS);
    return ok;
}

static bool read_entry(list_reader *reader, const nv_json *source, entry *item, nv_error *error)
{
    *item = (entry){.source = source, .operation.wave = NV_NONE, .placed = NV_NONE};
    const nv_json *name = nv_json_need(source, "name", error);
    if (!name || !nv_json_string(name, &item->name, error))
        return false;
    if (item->name[0] == '\0' || strlen(item->name) > NV_MAX_OPERATION_NAME)
        return nv_json_fail(name, error, "a name has 1 to %d bytes; change it", NV_MAX_OPERATION_NAME);

    const nv_json *compute = nv_json_get(source, "compute"), *collective = nv_json_get(source, "collective");
    if (!compute && !collective && !nv_json_check_keys(source, collective_keys, error))
        return false;
    if (!compute == !collective)
        return nv_json_fail(source, error,
                            "an operation has either \"compute\" or \"collective\"; give it one");
    if (collective)
        return read_collective(reader, source, &item->operation, error);
    return nv_json_check_keys(source, compute_keys, error) &&
           nv_json_time(compute, &item->operation.duration_ps, error);
}

static bool claim_name(list_reader *reader, const entry *item, nv_error *error)
{
    const entry *first = &reader->entries[nv_intern(&reader->names, item->name, strlen(item->name))];
    return first == item ||
           nv_json_fail(item->source, error, "the name '%s' is taken, on line %u; choose another", item->name,
                        first->source->line);
}

static bool fail_unknown_operation(const list_reader *reader, const nv_json *value, nv_error *error)
{
    const char **names = NV_NEW(const char *, reader->count + 1);
    for (uint32_t i = 0; i < reader->count; i++)
        names[i] = reader->entries[i].name;
    nv_fail_unknown(error, "operation", value->text, names);
    free((void *)names);
    return nv_json_fail_in(value, error);
}

static bool link_entry(const list_reader *reader, entry *item, nv_error *error)
{
    const nv_json *after = nv_json_get(item->source, "after");
    bool is_list = after && after->type == NV_JSON_ARRAY;
    for (uint32_t i = 0; after && i < (is_list ? after->count : 1); i++) {
        const nv_json *value = is_list ? &after->items[i] : after;
        const char *name = NULL;
        if (!nv_json_string(value, &name, error))
            return false;
        uint32_t found = nv_intern_find(&reader->names, name, strlen(name));
        if (found == NV_NONE)
            return fail_unknown_operation(reader, value, error);
        NV_PUSH(item->after, found);
    }
    return true;
}

static bool fail_cycle(const list_reader *reader, const nv_indices *stack, uint32_t first, nv_error *error)
{
    nv_text cycle = {0};
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack->items[i] == first || (cycle.length > 0 && cycle.length < 400))
            nv_text_add(&cycle, "'%s' after ", reader->entries[stack->items[i]].name);
    nv_json_fail(reader->entries[first].source, error,
                 "it waits for itself: %s%s'%s'; remove one of these links", nv_text_get(&cycle),
                 cycle.length < 400 ? "" : "... after ", reader->entries[first].name);
    nv_text_free(&cycle);
    return false;
}

/* Adds an entry's operation after those of all that it waits for, depth first. */
static bool place_entry(list_reader *reader, uint32_t index, nv_error *error)
{
    nv_indices stack = {0};
    bool ok = true;
    NV_PUSH(stack, index);
    while (ok && stack.count > 0) {
        entry *top = &reader->entries[stack.items[stack.count - 1]];
        top->open = top->visited < top->after.count;
        if (top->open) {
            uint32_t next = top->after.items[top->visited++];
            if (reader->entries[next].open)
                ok = fail_cycle(reader, &stack, next, error);
            else if (reader->entries[next].placed == NV_NONE)
                NV_PUSH(stack, next);
            continue;
        }
        for (uint32_t i = 0; i < top->after.count; i++)
            top->after.items[i] = reader->entries[top->after.items[i]].placed;
        top->placed = nv_job_graph_add_operation(&reader->job->graph, top->operation, top->after.items,
                                                 top->after.count);
        nv_strings_add(&reader->job->operation_names, top->name);
        stack.count--;
    }
    free(stack.items);
    return ok;
}

bool nv_job_read_operations(const nv_json *list, const nv_topology *topology, nv_job *job, nv_error *error)
{
    if (!nv_json_expect(list, NV_JSON_ARRAY, error))
        return false;
    if (list->count == 0 || list->count > NV_MAX_JOB_OPERATIONS)
        return nv_json_fail(list, error, "it has %u operations; list from 1 to %d", list->count,
                            NV_MAX_JOB_OPERATIONS);

    list_reader reader = {topology, job, NV_NEW(entry, list->count), .count = list->count};
    bool ok = true;
    for (uint32_t i = 0; ok && i < reader.count; i++)
        ok = read_entry(&reader, &list->items[i], &reader.entries[i], error) &&
             claim_name(&reader, &reader.entries[i], error);
    for (uint32_t i = 0; ok && i < reader.count; i++)
        ok = link_entry(&reader, &reader.entries[i], error);
    for (uint32_t i = 0; ok && i < reader.count; i++)
        ok = reader.entries[i].placed != NV_NONE || place_entry(&reader, i, error);

    for (uint32_t i = 0; i < reader.count; i++)
        free(reader.entries[i].after.items);
    free(reader.entries);
    nv_interner_free(&reader.names);
    return ok;
}
