/* The entries of "devices" and "links". */
#include "topology/load/loader.h"

#include "base/limits.h"
#include "base/text/suggest.h"
#include "topology/paths/path.h"
#include "topology/target.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_PORT = 65534,
    KEY_WORK = 8,
    PARAMETER_WORK = 40,
    LINK_ALLOWANCE = 150, /* steps that are not counted when they make links, since those have a limit too */
};

static const char *const device_keys[] = {"kind", "count", "name", "node", "for", "if", "include", NULL};
static const char *const link_keys[] = {"from", "to",        "count",   "kind", "group",
                                        "for",  "from_port", "to_port", "if",   NULL};

typedef struct {
    nv_instance *instance;
    NV_ARRAY(const nv_json *) parameters; /* the entry's members that set one */
    nv_device_kind device_kind;
    uint32_t label; /* of links */
} reading;

/* The label of such devices unless their entry says otherwise. */
static const char *usual_label(nv_device_kind kind)
{
    return kind == NV_DEVICE_MEMORY ? "memory" : nv_device_kind_name(kind);
}

static bool has_nvlinks(nv_device_kind kind)
{
    return kind == NV_DEVICE_GPU || kind == NV_DEVICE_NVSWITCH;
}

nv_link_kind nv_usual_link_kind(nv_device_kind a, nv_device_kind b)
{
    if (a == NV_DEVICE_NVSWITCH || b == NV_DEVICE_NVSWITCH || (a == NV_DEVICE_GPU && b == a))
        return NV_LINK_NVLINK;
    if (a == NV_DEVICE_NET_SWITCH || b == NV_DEVICE_NET_SWITCH || (a == NV_DEVICE_NIC && b == a))
        return NV_LINK_INFINIBAND;
    if (a == NV_DEVICE_MEMORY || b == NV_DEVICE_MEMORY)
        return NV_LINK_MEMORY;
    return a == NV_DEVICE_CPU && b == a ? NV_LINK_SOCKET : NV_LINK_PCIE;
}

static bool takes_link(nv_device_kind device, nv_link_kind link)
{
    if (nv_link_tier(link) == NV_TIER_NVLINK)
        return has_nvlinks(device);
    if (nv_link_tier(link) == NV_TIER_NETWORK)
        return device == NV_DEVICE_NIC || device == NV_DEVICE_NET_SWITCH;
    return device != NV_DEVICE_NVSWITCH && device != NV_DEVICE_NET_SWITCH;
}

/* An entry's keys are its own, or parameters of `group`. */
static bool sort_keys(reading *read, const nv_json *entry, const char *const *own, nv_group group,
                      nv_error *error)
{
    NV_JSON_EACH (member, entry) {
        if (nv_is_among(member->key, own) || nv_json_is_remark(member))
            continue;
        if (nv_group_takes(group, member->key)) {
            NV_PUSH(read->parameters, member);
            continue;
        }
        nv_words words = {0};
        for (const char *const *key = own; *key; key++)
            NV_PUSH(words, *key);
        nv_group_words(group, &words);
        nv_words_fail_unknown(&words, "key", member->key, error);
        return nv_json_fail_in(member, error);
    }
    return nv_spend(&read->instance->loader->work, (uint64_t)KEY_WORK * entry->count, entry, error);
}

static bool chain_parameters(const reading *read, uint32_t *chain, nv_error *error)
{
    nv_instance *instance = read->instance;
    nv_loader *loader = instance->loader;
    *chain = instance->chain;
    for (uint32_t i = 0; i < read->parameters.count; i++) {
        uint32_t setting = nv_read_setting(instance, read->parameters.items[i], PARAMETER_WORK, error);
        if (setting == NV_NONE)
            return false;
        *chain = nv_settings_chain(loader->settings, *chain, setting);
    }
    return true;
}

/* Other characters have a meaning in targets, faults and lists. */
static bool check_name(const nv_json *json, const char *name, nv_error *error)
{
    bool valid = name[0] != '\0' && !isdigit((unsigned char)name[0]) && strlen(name) <= NV_MAX_DEVICE_NAME;
    for (const char *at = name; *at; at++)
        valid =
            valid && (isalnum((unsigned char)*at) || *at == '_' || *at == '-' || (unsigned char)*at > 127);
    return valid ||
           nv_json_fail(json, error,
                        "'%.60s' cannot be a name; use up to %d letters, digits, _ and -, and begin with "
                        "a letter",
                        name, NV_MAX_DEVICE_NAME);
}

/* `offset` counts the devices that the entry has already made from this name. */
static bool name_device(const reading *read, const nv_json *entry, uint32_t offset, nv_draft *draft,
                        nv_device *device, nv_error *error)
{
    nv_loader *loader = read->instance->loader;
    nv_names *names = &loader->settings->names;
    const nv_json *given = nv_json_get(entry, "name");
    const char *name = usual_label(device->kind);
    if (given) {
        if (!nv_scope_text(&read->instance->scope, given, &loader->scratch, error) ||
            !check_name(given, loader->scratch.chars, error))
            return false;
        name = loader->scratch.chars;
        offset = strchr(given->text, '{') ? 0 : offset;
    }
    uint32_t number = 0;
    draft->label = nv_names_label(names, name, nv_split_name(name, &number));
    const nv_label *label = &names->labels.items[draft->label];
    uint32_t base = nv_names_base(names, draft->label, read->instance->first_device);
    number = number == NV_NONE ? label->next_number : base + number + offset;
    bool is_gpu = device->kind == NV_DEVICE_GPU;
    if (is_gpu != (strcmp(label->text, "gpu") == 0) || (is_gpu && number != device->number))
        return nv_json_fail(given, error,
                            "GPUs, and nothing else, are called gpu0, gpu1 and so on, in order; "
                            "leave the name out");
    if (number > NV_MAX_NAME_NUMBER)
        return nv_json_fail(entry, error, "a name's number is above the limit of %d", NV_MAX_NAME_NUMBER);
    if (!nv_names_add(names, draft->label, number, loader->topology->device_count))
        return nv_json_fail(entry, error, "two devices are called %s%u; rename one", label->text,
                            number - base);
    device->label = label->text;
    device->suffix = number;
    return true;
}

static bool place_device(const reading *read, const nv_json *entry, nv_device *device, nv_error *error)
{
    const nv_json *given = nv_json_get(entry, "node");
    device->node = NV_NONE;
    if (given ? given->type == NV_JSON_NULL : device->kind == NV_DEVICE_NET_SWITCH)
        return device->kind != NV_DEVICE_GPU ||
               nv_json_fail(given, error, "a GPU needs a node; give a number");
    uint32_t node = 0;
    uint32_t first = read->instance->first_node;
    if (!nv_scope_count(&read->instance->scope, given, NV_MAX_DEVICES, &node, error))
        return false;
    if (first + node >= NV_MAX_DEVICES)
        return nv_json_fail(entry, error, "there are more than the limit of %d nodes", NV_MAX_DEVICES);
    device->node = first + node;
    return true;
}

void nv_loader_count_device(nv_loader *loader, nv_device device)
{
    loader->kind_counts[device.kind]++;
    if (device.node != NV_NONE)
        loader->topology->node_count = NV_MAX(loader->topology->node_count, device.node + 1);
}

void nv_loader_add_device(nv_loader *loader, nv_device device, nv_draft draft)
{
    nv_loader_count_device(loader, device);
    nv_topology_add_device(loader->topology, device);
    NV_PUSH(loader->device_drafts, draft);
}

static bool add_device(const reading *read, const nv_json *entry, uint32_t offset, nv_error *error)
{
    nv_loader *loader = read->instance->loader;
    nv_device device = {.kind = read->device_kind, .number = loader->kind_counts[read->device_kind]};
    nv_draft draft = {.entry = entry};
    if (!nv_spend(&loader->work, KEY_WORK, entry, error) || !place_device(read, entry, &device, error) ||
        !chain_parameters(read, &draft.chain, error) ||
        !name_device(read, entry, offset, &draft, &device, error))
        return false;
    nv_loader_add_device(loader, device, draft);
    return true;
}

static bool add_devices(void *self, const nv_json *entry, nv_error *error)
{
    const reading *read = self;
    nv_scope *scope = &read->instance->scope;
    const nv_loader *loader = read->instance->loader;
    const nv_json *counted = nv_json_get(entry, "count");
    uint32_t count = 1;
    if (!nv_scope_count(scope, counted, NV_MAX_DEVICES, &count, error))
        return false;
    if (read->device_kind == NV_DEVICE_GPU && loader->kind_counts[NV_DEVICE_GPU] + count > NV_MAX_GPUS)
        return nv_json_fail(entry, error, "the machine has more than the limit of %d GPUs", NV_MAX_GPUS);
    if (loader->topology->device_count + count > NV_MAX_DEVICES)
        return nv_json_fail(entry, error, "the machine has more than the limit of %d devices",
                            NV_MAX_DEVICES);
    nv_loop_index *index = &scope->indices[scope->index_count];
    scope->index_count += counted != NULL;
    bool done = true;
    for (uint32_t i = 0; done && i < count; i++) {
        *index = (nv_loop_index){"i", {.number = i}};
        done = add_device(read, entry, i, error);
    }
    scope->index_count -= counted != NULL;
    return done;
}

bool nv_expand_devices(nv_instance *instance, const nv_json *entry, nv_error *error)
{
    const nv_json *named = nv_json_get(entry, "kind");
    uint32_t kind = NV_DEVICE_GPU;
    if (!nv_json_choice(named, "kind of device", nv_device_kind_names, &kind, error))
        return false;
    reading read = {.instance = instance, .device_kind = (nv_device_kind)kind};
    bool done = sort_keys(&read, entry, device_keys, nv_device_group(read.device_kind), error) &&
                nv_json_need(entry, "kind", error);
    /* Settings may name the label even where the count comes to 0. */
    const nv_json *name = nv_json_get(entry, "name");
    if (done && name && !strchr(name->text, '{') && strlen(name->text) <= NV_MAX_DEVICE_NAME)
        nv_names_label(&instance->loader->settings->names, name->text,
                       nv_split_name(name->text, &(uint32_t){0}));
    done = done && nv_scope_repeat(&instance->scope, entry, add_devices, &read, error);
    free((void *)read.parameters.items);
    return done;
}

static bool read_end(nv_instance *instance, const nv_json *entry, int end, nv_link *link, nv_error *error)
{
    nv_loader *loader = instance->loader;
    const nv_json *name = nv_json_get(entry, end == 0 ? "from" : "to");
    const nv_json *port = nv_json_get(entry, end == 0 ? "from_port" : "to_port");
    link->ports[end] = NV_NONE;
    if (!nv_scope_count(&instance->scope, port, MAX_PORT, &link->ports[end], error) ||
        !nv_scope_text(&instance->scope, name, &loader->scratch, error))
        return false;
    const char *text = loader->scratch.chars;
    link->ends[end] =
        nv_names_find(&loader->settings->names, text, instance->first_device, loader->topology->device_count);
    if (link->ends[end] != NV_NONE)
        return true;
    if (strchr(text, '.') && strchr(name->text, '/'))
        return nv_json_fail(name, error, "there is no device '%.60s'; // divides and rounds down", text);
    nv_fail_no_device(loader->topology, instance->first_device, text, error);
    return nv_json_fail_in(name, error);
}

static bool read_kind(nv_instance *instance, const nv_json *entry, const nv_link *link, uint32_t *kind,
                      nv_error *error)
{
    nv_loader *loader = instance->loader;
    const nv_topology *topology = loader->topology;
    nv_device_kind ends[] = {nv_device_at(topology, link->ends[0]).kind,
                             nv_device_at(topology, link->ends[1]).kind};
    if (link->ends[0] == link->ends[1])
        return nv_json_fail(entry, error, "a link joins %s to itself; change one end",
                            nv_device_name(topology, link->ends[0]).text);
    *kind = nv_usual_link_kind(ends[0], ends[1]);
    const nv_json *named = nv_json_get(entry, "kind");
    if (named && !nv_scope_text(&instance->scope, named, &loader->scratch, error))
        return false;
    if (named && !nv_parse_choice(loader->scratch.chars, "kind of link", nv_link_kind_names, kind, error))
        return nv_json_fail_in(named, error);
    if (takes_link(ends[0], (nv_link_kind)*kind) && takes_link(ends[1], (nv_link_kind)*kind))
        return true;
    return nv_json_fail(
        entry, error,
        "%s cannot join %s to %s: NVLink joins GPUs and NVSwitches, InfiniBand and Ethernet join "
        "NICs and network switches, and the other kinds join the parts of a host",
        nv_link_kind_names[*kind], nv_device_name(topology, link->ends[0]).text,
        nv_device_name(topology, link->ends[1]).text);
}

void nv_loader_add_link(nv_loader *loader, nv_link link, nv_draft draft)
{
    draft.link = nv_topology_add_link(loader->topology, link);
    NV_PUSH(loader->link_drafts, draft);
}

static bool add_links(void *self, const nv_json *entry, nv_error *error)
{
    const reading *read = self;
    nv_instance *instance = read->instance;
    nv_loader *loader = instance->loader;
    nv_topology *topology = loader->topology;
    nv_draft draft = {.entry = entry, .label = read->label};
    nv_link link = {0};
    uint32_t count = 1;
    uint32_t kind = 0;
    if (!nv_scope_count(&instance->scope, nv_json_get(entry, "count"), MAX_PORT + 1, &count, error))
        return false;
    if (count == 0)
        return true;
    if (!nv_spend(&loader->work, 2 * KEY_WORK, entry, error) || !read_end(instance, entry, 0, &link, error) ||
        !read_end(instance, entry, 1, &link, error) || !read_kind(instance, entry, &link, &kind, error) ||
        !chain_parameters(read, &draft.chain, error))
        return false;
    if (topology->link_count + count > NV_MAX_LINKS)
        return nv_json_fail(entry, error, "the machine has more than the limit of %d links", NV_MAX_LINKS);
    loader->bare_specs[kind] = (nv_link_spec){.kind = (nv_link_kind)kind, .lanes = UINT32_MAX};
    link.spec = &loader->bare_specs[kind];
    loader->work -= NV_MIN(loader->work, LINK_ALLOWANCE);
    for (uint32_t i = 0; i < count; i++) {
        nv_loader_add_link(loader, link, draft);
        for (int end = 0; end < 2; end++)
            link.ports[end] += link.ports[end] != NV_NONE;
    }
    return true;
}

static bool read_group(reading *read, const nv_json *group, nv_error *error)
{
    const char *name = "";
    read->label = NV_NONE;
    if (!group)
        return true;
    if (!nv_json_string(group, &name, error) || !check_name(group, name, error))
        return false;
    if (isdigit((unsigned char)name[strlen(name) - 1]) || nv_group_find(name) != NV_GROUP_COUNT ||
        strcmp(name, "link") == 0)
        return nv_json_fail(group, error, "settings would take '%s' for a %s; choose another name", name,
                            nv_group_find(name) == NV_GROUP_COUNT ? "device" : "kind of part");
    read->label = nv_names_label(&read->instance->loader->settings->names, name, strlen(name));
    return true;
}

bool nv_expand_links(nv_instance *instance, const nv_json *entry, nv_error *error)
{
    reading read = {.instance = instance};
    bool done = sort_keys(&read, entry, link_keys, (nv_group)NV_LINK_NVLINK, error) &&
                nv_json_need(entry, "from", error) && nv_json_need(entry, "to", error) &&
                read_group(&read, nv_json_get(entry, "group"), error) &&
                nv_scope_repeat(&instance->scope, entry, add_links, &read, error);
    free((void *)read.parameters.items);
    return done;
}
