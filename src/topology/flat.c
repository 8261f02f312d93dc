/* A machine as a topology file with no variables, loops or other files. */
#include "topology/load/loader.h"

#include <string.h>

typedef struct {
    const nv_topology *topology;
    const nv_settings *settings;
    /* For each group, a record that has only what all of its members share, or NULL if it has none. */
    nv_record *shared[NV_GROUP_COUNT];
    bool *names_ports; /* for each device: its ports are not simply taken in the order of its links */
    nv_text *json;
    const char *separator;
} writer;

static const nv_record *record_at(const writer *write, uint32_t number)
{
    return write->settings->records.items[number];
}

/* NULL unless a setting gave the value. */
static const char *set_value(const writer *write, const nv_record *record, size_t index)
{
    uint32_t setting = record->from[index].setting;
    return setting == NV_NONE ? NULL : write->settings->items.items[setting].value;
}

static void share(writer *write, const nv_record *record)
{
    size_t count = nv_group_params(record->group)->count;
    nv_record *shared = write->shared[record->group];
    if (!shared) {
        shared = write->shared[record->group] = nv_copy(record, 1, sizeof *record);
        shared->from = nv_copy(record->from, count, sizeof *record->from);
    }
    for (size_t i = 0; i < count; i++) {
        const char *common = set_value(write, shared, i);
        const char *own = set_value(write, record, i);
        if (common && (!own || strcmp(common, own) != 0))
            shared->from[i].setting = NV_NONE;
    }
}

static void survey(writer *write)
{
    const nv_topology *topology = write->topology;
    const struct nv_details *details = topology->details;
    for (uint32_t i = 0; i < topology->device_count; i++)
        share(write, record_at(write, nv_device_record(write->topology, i)));
    for (size_t i = 0; i < NV_COUNT(details->machine_records); i++)
        share(write, record_at(write, details->machine_records[i]));
    uint32_t *next_ports = NV_NEW(uint32_t, (size_t)topology->device_count * NV_LINK_KIND_COUNT);
    for (uint32_t i = 0; i < topology->link_count; i++) {
        nv_link link = nv_link_at(topology, i);
        if (i == 0 || nv_link_record(topology, i) != nv_link_record(topology, i - 1))
            share(write, record_at(write, nv_link_record(topology, i)));
        for (int end = 0; end < 2; end++)
            if (link.ports[end] !=
                next_ports[link.ends[end] * NV_LINK_KIND_COUNT + nv_port_family(link.spec->kind)]++)
                write->names_ports[link.ends[end]] = true;
    }
    free(next_ports);
}

static void begin_member(writer *write)
{
    nv_text_add(write->json, "%s\n    ", write->separator);
    write->separator = ",";
}

static void add_pair(nv_text *json, const char *key, const char *value)
{
    nv_text_add(json, ", \"%s\": ", key);
    nv_json_add_string(json, value);
}

static void add_setting(writer *write, nv_group group, const char *name, const char *value)
{
    begin_member(write);
    nv_text_add(write->json, "\"%s.%s\": ", nv_group_name(group), name);
    nv_json_add_string(write->json, value);
}

static void write_shared(writer *write, nv_group group)
{
    const nv_record *shared = write->shared[group];
    const nv_param_table *table = nv_group_params(group);
    if (nv_group_selector(group) && strcmp(shared->preset, "default") != 0)
        add_setting(write, group, nv_group_selector(group), shared->preset);
    for (size_t i = 0; i < table->count; i++)
        if (set_value(write, shared, i))
            add_setting(write, group, table->params[i].name, set_value(write, shared, i));
}

/* Another preset discards shared settings, so an entry that has one repeats them. */
static void write_own(const writer *write, const nv_record *record)
{
    const nv_record *shared = write->shared[record->group];
    const nv_param_table *table = nv_group_params(record->group);
    bool has_own_preset = strcmp(record->preset, shared->preset) != 0;
    if (has_own_preset)
        add_pair(write->json, nv_group_selector(record->group), record->preset);
    for (size_t i = 0; i < table->count; i++)
        if (set_value(write, record, i) && (has_own_preset || !set_value(write, shared, i)))
            add_pair(write->json, table->params[i].name, set_value(write, record, i));
    nv_text_add(write->json, "}");
}

static void write_device(writer *write, uint32_t index)
{
    nv_device device = nv_device_at(write->topology, index);
    begin_member(write);
    nv_text_add(write->json, "{\"name\": \"%s\", \"kind\": \"%s\"",
                nv_device_name(write->topology, device.index).text, nv_device_kind_name(device.kind));
    if (device.node != NV_NONE)
        nv_text_add(write->json, ", \"node\": %u", device.node);
    else if (device.kind != NV_DEVICE_NET_SWITCH)
        nv_text_add(write->json, ", \"node\": null");
    write_own(write, record_at(write, nv_device_record(write->topology, index)));
}

/* The links from `first` on that are alike and take neighbouring ports of the same two devices. */
static uint32_t count_parallel(const nv_topology *topology, uint32_t first)
{
    nv_link link = nv_link_at(topology, first);
    uint32_t count = 1;
    for (; first + count < topology->link_count; count++) {
        nv_link next = nv_link_at(topology, first + count);
        if (nv_link_record(topology, first + count) != nv_link_record(topology, first) ||
            next.ends[0] != link.ends[0] || next.ends[1] != link.ends[1] ||
            next.ports[0] != link.ports[0] + count || next.ports[1] != link.ports[1] + count)
            break;
    }
    return count;
}

static void write_links(writer *write, uint32_t first, uint32_t count)
{
    const nv_topology *topology = write->topology;
    nv_link link = nv_link_at(topology, first);
    nv_device from = nv_device_at(topology, link.ends[0]);
    nv_device to = nv_device_at(topology, link.ends[1]);
    const nv_record *record = record_at(write, nv_link_record(topology, first));
    begin_member(write);
    nv_text_add(write->json, "{\"from\": \"%s\", \"to\": \"%s\"", nv_device_name(topology, from.index).text,
                nv_device_name(topology, to.index).text);
    if (link.spec->kind != nv_usual_link_kind(from.kind, to.kind))
        add_pair(write->json, "kind", nv_link_kind_name(link.spec->kind));
    if (count > 1)
        nv_text_add(write->json, ", \"count\": %u", count);
    for (int end = 0; end < 2; end++)
        if (write->names_ports[link.ends[end]])
            nv_text_add(write->json, ", \"%s_port\": %u", end == 0 ? "from" : "to", link.ports[end]);
    if (record->label != NV_NONE)
        add_pair(write->json, "group", write->settings->names.labels.items[record->label].text);
    write_own(write, record);
}

static void begin_section(writer *write, const char *opening)
{
    nv_text_add(write->json, "%s", opening);
    write->separator = "";
}

void nv_topology_write_flat(const nv_topology *topology, nv_text *json)
{
    writer write = {.topology = topology, .settings = &topology->details->settings, .json = json};
    write.names_ports = NV_NEW(bool, topology->device_count);
    survey(&write);
    nv_text_add(json, "{\n  \"format\": \"nvsim-topology\",\n  \"version\": 1,\n  \"name\": ");
    nv_json_add_string(json, topology->name);
    nv_text_add(json, ",\n  \"description\": ");
    nv_json_add_string(json, topology->description);
    begin_section(&write, ",\n  \"set\": {");
    for (nv_group group = 0; group < NV_GROUP_COUNT; group++)
        if (write.shared[group])
            write_shared(&write, group);
    begin_section(&write, "\n  },\n  \"devices\": [");
    for (uint32_t i = 0; i < topology->device_count; i++)
        write_device(&write, i);
    begin_section(&write, "\n  ],\n  \"links\": [");
    for (uint32_t first = 0, count = 0; first < topology->link_count; first += count) {
        count = count_parallel(topology, first);
        write_links(&write, first, count);
    }
    nv_text_add(json, "\n  ]\n}\n");
    for (nv_group group = 0; group < NV_GROUP_COUNT; group++) {
        if (write.shared[group])
            free(write.shared[group]->from);
        free(write.shared[group]);
    }
    free(write.names_ports);
}
