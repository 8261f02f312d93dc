/* Reads topology files: what they extend and include, their variables and their settings. */
#include "topology/load/copies.h"

#include "base/limits.h"

#include <math.h>
#include <string.h>

enum {
    FILE_WORK = 100,
    SETTING_WORK = 40,
};

/* The files that are open, from the one named down to the one being read. */
typedef struct {
    const nv_json *roots[NV_MAX_INCLUDE_DEPTH];
    uint32_t count;
} file_stack;

/* One use of a file: the one named, or one copy of an included one. */
typedef struct {
    nv_instance instance;
    file_stack files;
    uint32_t first_file; /* from here to the end, `files` is this one and those that it extends */
    bool may_be_copied;  /* it, or a file that leads to it, may be one of several uses */
} file_use;

static bool push_file(file_stack *files, const nv_json *root, const nv_json *reference, nv_error *error)
{
    for (uint32_t i = 0; i < files->count; i++) {
        if (files->roots[i] != root)
            continue;
        nv_text cycle = {0};
        for (; i < files->count; i++)
            if (files->roots[i])
                nv_text_add(&cycle, "%s -> ", nv_json_file(files->roots[i]));
        nv_json_fail(reference, error, "a cycle of included files: %s%s; remove one of these references",
                     cycle.chars, nv_json_file(root));
        nv_text_free(&cycle);
        return false;
    }
    if (files->count == NV_MAX_INCLUDE_DEPTH)
        return nv_json_fail(reference, error, "files are included more than the limit of %d deep",
                            NV_MAX_INCLUDE_DEPTH);
    files->roots[files->count++] = root;
    return true;
}

static bool set_variables(nv_scope *scope, const nv_json *set, nv_error *error)
{
    NV_JSON_EACH (member, set) {
        const char *text = "";
        if (strchr(member->key, '.') || nv_json_is_remark(member))
            continue;
        if (member->type == NV_JSON_OBJECT)
            return nv_json_fail(member, error, "write each setting with its whole path, as in \"%s.%s\"",
                                member->key, member->count > 0 ? member->items[0].key : "NAME");
        if (!nv_json_scalar(member, &text, error))
            return false;
        nv_variable *variable = nv_scope_find(scope, member->key, error);
        if (!variable || !nv_variable_assign_text(variable, text, error))
            return nv_json_fail_in(member, error);
        variable->definition = member;
    }
    return true;
}

/* Follows "extends" from the last of the files, and declares the variables of them all. */
static bool open_use(file_use *file, nv_loader *loader, nv_error *error)
{
    file_stack *files = &file->files;
    file->first_file = files->count - 1;
    file->instance.loader = loader;
    file->instance.first_device = loader->topology->device_count;
    nv_scope_init(&file->instance.scope, &loader->work);
    for (const nv_json *base; (base = nv_json_get(files->roots[files->count - 1], "extends"));) {
        const nv_json *root = nv_sources_follow(loader->sources, base, error);
        if (!root || !push_file(files, root, base, error))
            return false;
    }
    for (uint32_t i = files->count; i-- > file->first_file;) {
        const nv_json *root = files->roots[i];
        if (!nv_spend(&loader->work, FILE_WORK, root, error) ||
            !nv_scope_declare(&file->instance.scope, nv_json_get(root, "variables"), error) ||
            !set_variables(&file->instance.scope, nv_json_get(root, "set"), error))
            return false;
    }
    return true;
}

static void adopt_setting(nv_instance *instance, uint32_t setting, nv_indices *targeted)
{
    nv_settings *settings = instance->loader->settings;
    if (settings->items.items[setting].reach == NV_REACH_TARGET)
        NV_PUSH(*targeted, setting);
    else
        instance->chain = nv_settings_chain(settings, instance->chain, setting);
}

uint32_t nv_read_setting(nv_instance *instance, const nv_json *member, uint64_t work, nv_error *error)
{
    nv_loader *loader = instance->loader;
    if (!nv_spend(&loader->work, work, member, error) ||
        !nv_scope_text(&instance->scope, member, &loader->scratch, error))
        return NV_NONE;
    return nv_settings_add(loader->settings, member->key, loader->scratch.chars, instance->depth, member,
                           error);
}

static bool read_settings(nv_instance *instance, const nv_json *set, nv_indices *targeted, nv_error *error)
{
    NV_JSON_EACH (member, set) {
        if (!strchr(member->key, '.'))
            continue;
        uint32_t setting = nv_read_setting(instance, member, SETTING_WORK + strlen(member->key), error);
        if (setting == NV_NONE)
            return false;
        adopt_setting(instance, setting, targeted);
    }
    return true;
}

/* A requirement that mentions this waits until the devices have been made. */
static const char nics_in_node[] = "nics_in_node";

static bool check_requirements(nv_instance *instance, const nv_json *requirements, bool late, nv_error *error)
{
    nv_loader *loader = instance->loader;
    NV_JSON_EACH (member, requirements) {
        nv_value holds = {.number = 1};
        if (late != (strstr(member->key, nics_in_node) != NULL))
            continue;
        if (!nv_json_is_remark(member) &&
            !nv_evaluate(&instance->scope.environment, member->key, &holds, error))
            return nv_scope_fail_in(&instance->scope, member, error);
        if (holds.number == 0)
            return nv_scope_text(&instance->scope, member, &loader->scratch, error) &&
                   nv_fail(error, NV_BAD_INPUT, "%s:%u: %s", nv_json_file(member), member->line,
                           loader->scratch.chars);
        if (!nv_spend(&loader->work, SETTING_WORK, member, error))
            return false;
    }
    return true;
}

static bool expand_use(file_use *file, nv_indices *targeted, nv_error *error);

static bool pass_variables(nv_scope *outer, const nv_json *variables, nv_scope *inner, nv_error *error)
{
    NV_JSON_EACH (member, variables) {
        if (nv_json_is_remark(member))
            continue;
        nv_variable *variable = nv_scope_find(inner, member->key, error);
        if (!variable)
            return nv_json_fail_in(member, error);
        nv_value value = {0};
        nv_text choice = {0};
        bool is_choice = nv_json_get(variable->rules, "choices") != NULL;
        bool read = is_choice ? nv_scope_text(outer, member, &choice, error)
                              : nv_scope_value(outer, member, &value, error);
        if (is_choice)
            value = (nv_value){.text = nv_text_get(&choice), .length = choice.length};
        read = read && (nv_variable_assign(variable, value, error) || nv_json_fail_in(member, error));
        nv_text_free(&choice);
        if (!read)
            return false;
    }
    return true;
}

/* The uses of one entry's included file. */
typedef struct {
    file_use *outer;
    bool are_several;  /* or may be */
    nv_file_copy last; /* that was read */
    nv_text last_key;
    /* The nodes that there were from its first on, if a file that it included in turn began after them. */
    uint32_t last_nodes;
} inclusion;

/* The variables passed to a use. */
static nv_text use_key(const nv_instance *inner)
{
    nv_text key = {0};
    nv_text_add(&key, "with");
    for (uint32_t i = 0; i < inner->scope.variables.count; i++) {
        const nv_variable *variable = &inner->scope.variables.items[i];
        const nv_value *value = &variable->value;
        if (variable->known)
            nv_text_add(&key, " %u=%a,%p,%p,%zu", i, value->number, (const void *)value->list,
                        (const void *)value->text, value->length);
    }
    return key;
}

static bool expand_or_repeat(inclusion *uses, file_use *inner, nv_indices *targeted, nv_error *error)
{
    nv_loader *loader = inner->instance.loader;
    nv_text key = use_key(&inner->instance);
    uint32_t nodes =
        loader->topology->node_count - NV_MIN(inner->instance.first_node, loader->topology->node_count);
    uint32_t unplaced = loader->unplaced_includes;
    bool same = strcmp(key.chars, nv_text_get(&uses->last_key)) == 0 &&
                (uses->last_nodes == NV_NONE || uses->last_nodes == nodes);
    nv_text_free(&uses->last_key);
    uses->last_key = key;
    if (same && nv_repeat_copy(loader, &uses->last, inner->instance.first_node))
        return true;
    uses->last = (nv_file_copy){nv_load_mark_now(loader), .first_node = inner->instance.first_node,
                                .nested = uses->outer->may_be_copied};
    bool done = expand_use(inner, targeted, error);
    uses->last.end = nv_load_mark_now(loader);
    uses->last_nodes = loader->unplaced_includes > unplaced ? nodes : NV_NONE;
    return done;
}

static bool include_once(inclusion *uses, const nv_json *entry, nv_error *error)
{
    file_use *outer = uses->outer;
    nv_loader *loader = outer->instance.loader;
    const nv_json *reference = nv_json_get(entry, "include");
    const nv_json *root = nv_sources_follow(loader->sources, reference, error);
    file_use inner = {.instance.chain = outer->instance.chain, .files = outer->files};
    inner.may_be_copied = outer->may_be_copied || uses->are_several;
    /* Only the files that lead here make a cycle: one may include the file that it extends. */
    for (uint32_t i = outer->instance.depth; i < inner.files.count; i++)
        inner.files.roots[i] = NULL;
    uint32_t node =
        loader->topology->node_count - NV_MIN(outer->instance.first_node, loader->topology->node_count);
    if (!root || !push_file(&inner.files, root, reference, error) ||
        !nv_scope_count(&outer->instance.scope, nv_json_get(entry, "node"), NV_MAX_DEVICES, &node, error))
        return false;
    inner.instance.first_node = outer->instance.first_node + node;
    loader->unplaced_includes += !nv_json_get(entry, "node");
    nv_indices targeted = {0};
    bool done = open_use(&inner, loader, error) &&
                pass_variables(&outer->instance.scope, nv_json_get(entry, "variables"), &inner.instance.scope,
                               error) &&
                expand_or_repeat(uses, &inner, &targeted, error);
    nv_scope_free(&inner.instance.scope);
    free(targeted.items);
    return done;
}

static bool include_copies(void *self, const nv_json *entry, nv_error *error)
{
    inclusion *uses = self;
    nv_scope *scope = &uses->outer->instance.scope;
    uint32_t count = 1;
    bool done = nv_scope_count(scope, nv_json_get(entry, "count"), NV_MAX_DEVICES, &count, error);
    nv_loop_index *index = &scope->indices[scope->index_count];
    bool counts = nv_json_get(entry, "count") != NULL;
    uses->are_several = count > 1 || nv_json_get(entry, "for");
    scope->index_count += counts;
    for (uint32_t i = 0; done && i < count; i++) {
        *index = (nv_loop_index){"i", {.number = i}};
        done = include_once(uses, entry, error);
    }
    scope->index_count -= counts;
    return done;
}

static bool expand_entries(file_use *file, const char *key, nv_error *error)
{
    static const char *const include_keys[] = {"include", "count", "variables", "node", "for", "if", NULL};
    nv_instance *instance = &file->instance;
    bool are_links = strcmp(key, "links") == 0;
    for (instance->depth = file->files.count; instance->depth > file->first_file; instance->depth--) {
        NV_JSON_EACH (entry, nv_json_get(file->files.roots[instance->depth - 1], key)) {
            inclusion uses = {.outer = file};
            bool done = nv_json_expect(entry, NV_JSON_OBJECT, error);
            if (done && are_links)
                done = nv_expand_links(instance, entry, error);
            else if (done && !nv_json_get(entry, "include"))
                done = nv_expand_devices(instance, entry, error);
            else if (done)
                done = nv_json_check_keys(entry, include_keys, error) &&
                       nv_spend(&instance->loader->work, SETTING_WORK, entry, error) &&
                       nv_json_expect(nv_json_get(entry, "variables"), NV_JSON_OBJECT, error) &&
                       nv_scope_repeat(&instance->scope, entry, include_copies, &uses, error);
            nv_text_free(&uses.last_key);
            if (!done)
                return false;
        }
    }
    return true;
}

/* The devices called nic0, nic1 and so on that the file has in the node of its first. */
static uint32_t count_nics_in_node(const nv_instance *instance)
{
    const nv_topology *topology = instance->loader->topology;
    uint32_t count = 0, node = NV_NONE;
    for (uint32_t i = instance->first_device; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        if (strcmp(device.label, "nic") != 0)
            continue;
        if (count > 0 && device.node != node)
            break;
        node = device.node;
        count++;
    }
    return count;
}

static bool check_late_requirements(file_use *file, nv_error *error)
{
    nv_scope *scope = &file->instance.scope;
    bool met = true;
    for (uint32_t i = file->first_file; met && i < file->files.count; i++) {
        const nv_json *requirements = nv_json_get(file->files.roots[i], "require");
        if (!requirements)
            continue;
        scope->indices[scope->index_count++] =
            (nv_loop_index){nics_in_node, {.number = count_nics_in_node(&file->instance)}};
        met = check_requirements(&file->instance, requirements, true, error);
        scope->index_count--;
    }
    return met;
}

static bool expand_use(file_use *file, nv_indices *targeted, nv_error *error)
{
    nv_instance *instance = &file->instance;
    nv_loader *loader = instance->loader;
    for (instance->depth = file->files.count; instance->depth > file->first_file; instance->depth--) {
        const nv_json *root = file->files.roots[instance->depth - 1];
        if (!check_requirements(instance, nv_json_get(root, "require"), false, error) ||
            !read_settings(instance, nv_json_get(root, "set"), targeted, error))
            return false;
    }
    if (!expand_entries(file, "devices", error) || !check_late_requirements(file, error) ||
        !expand_entries(file, "links", error))
        return false;
    for (uint32_t i = 0; i < targeted->count; i++)
        NV_PUSH(loader->targeted, (nv_targeted_setting){targeted->items[i], instance->first_device,
                                                        loader->topology->device_count});
    return true;
}

static char *trimmed(const char *text, size_t length)
{
    for (; length > 0 && *text == ' '; length--)
        text++;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return nv_format("%.*s", (int)length, text);
}

static bool set_variable(nv_scope *scope, const char *name, const char *value, const char *text,
                         nv_error *error)
{
    nv_variable *variable = nv_scope_find(scope, name, error);
    for (nv_group group = 0; !variable && group < NV_GROUP_COUNT; group++)
        if (nv_group_takes(group, name))
            return nv_fail(error, NV_BAD_INPUT,
                           "a parameter's path begins with its group; did you mean '%s.%s'?",
                           nv_group_name(group), name);
    if (!variable && strcmp(name, "nodes") == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "this topology has no variable 'nodes'; use one that has, such as cluster_h100_ib");
    if (variable)
        variable->setting = text;
    return variable && nv_variable_assign_text(variable, value, error);
}

static bool read_option(nv_instance *instance, const char *text, nv_indices *targeted, nv_error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return nv_fail(error, NV_BAD_INPUT, "--set %.120s: expected PATH=VALUE, such as nvlink.lane_gbps=50",
                       text);
    char *path = trimmed(text, (size_t)(equals - text));
    char *value = trimmed(equals + 1, strlen(equals + 1));
    bool done = false;
    if (strchr(path, '.')) {
        uint32_t setting = nv_settings_add(instance->loader->settings, path, value, 0, NULL, error);
        done = setting != NV_NONE;
        if (done)
            adopt_setting(instance, setting, targeted);
    } else {
        done = set_variable(&instance->scope, path, value, text, error) ||
               nv_fail_in(error, "--set %.120s", text);
    }
    free(path);
    free(value);
    return done;
}

static nv_parameter describe_variable(const nv_variable *variable)
{
    nv_text value = {0};
    nv_text source = {0};
    if (variable->is_flag)
        nv_text_add(&value, "%s", variable->value.number != 0 ? "true" : "false");
    else
        nv_value_add(&value, &variable->value);
    bool is_derived = !variable->setting && variable->definition->type == NV_JSON_STRING &&
                      !variable->value.text && strcmp(variable->definition->parent->key, "set") != 0;
    if (variable->setting)
        nv_text_add(&source, "--set %s", variable->setting);
    else if (is_derived)
        nv_text_add(&source, "%s", variable->definition->text);
    else
        nv_json_place(variable->definition, &source);
    const nv_json *help = nv_json_get(variable->rules, "help");
    return (nv_parameter){.path = nv_strdup(variable->name),
                          .value = value.chars,
                          .number =
                              variable->value.text || variable->value.list ? NAN : variable->value.number,
                          .origin = is_derived ? "derived" : "set",
                          .source = source.chars,
                          .help = nv_strdup(help ? help->text : "")};
}

static bool keep_variables(nv_scope *scope, nv_topology *topology, nv_error *error)
{
    for (uint32_t i = 0; i < scope->variables.count; i++) {
        const nv_variable *variable = &scope->variables.items[i];
        if (variable->setting && !variable->used)
            NV_PUSH(topology->warnings,
                    nv_format("--set %s changes nothing: this machine does not depend on %s",
                              variable->setting, variable->name));
    }
    if (!nv_scope_finish(scope, error))
        return false;
    for (uint32_t i = 0; i < scope->variables.count; i++)
        NV_PUSH(topology->details->variables, describe_variable(&scope->variables.items[i]));
    return true;
}

/* A file that only adjusts another keeps its description. */
static void name_machine(const file_stack *files, nv_topology *topology)
{
    const nv_json *name = nv_json_get(files->roots[0], "name");
    const char *path = nv_json_file(files->roots[0]);
    const char *stem = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *dot = strrchr(stem, '.');
    topology->name = name ? nv_strdup(name->text)
                          : nv_format("%.*s", (int)(dot ? (size_t)(dot - stem) : strlen(stem)), stem);
    const nv_json *description = NULL;
    for (uint32_t i = 0; i < files->count && !description; i++) {
        description = nv_json_get(files->roots[i], "description");
        if (nv_json_get(files->roots[i], "devices"))
            break;
    }
    topology->description = nv_strdup(description ? description->text : "");
}

bool nv_expand(nv_loader *loader, const nv_strings *settings, nv_error *error)
{
    file_use file = {.instance.chain = NV_NONE, .files = {{loader->root}, 1}};
    nv_indices targeted = {0};
    bool done = open_use(&file, loader, error);
    name_machine(&file.files, loader->topology);
    for (uint32_t i = 0; done && settings && i < settings->count; i++)
        done = read_option(&file.instance, settings->items[i], &targeted, error);
    done = done && expand_use(&file, &targeted, error) &&
           keep_variables(&file.instance.scope, loader->topology, error);
    nv_scope_free(&file.instance.scope);
    free(targeted.items);
    return done;
}
