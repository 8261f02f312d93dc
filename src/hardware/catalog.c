/* Lists the groups of parameters, and looks up presets in the shipped hardware files. */
#include "hardware/catalog.h"

#include "base/text/suggest.h"
#include "hardware/shipped.h"

#include <string.h>

struct nv_catalog {
    NV_ARRAY(nv_json *) files;
};

static const struct {
    const char *name;
    const nv_param_table *params;
} machine_groups[] = {
    {"nccl", &nv_nccl_params},
    {"recovery", &nv_recovery_params},
    {"reliability", &nv_reliability_params},
    {"gpudirect", &nv_gpudirect_params},
};

const char *nv_group_name(nv_group group)
{
    if (nv_group_is_link(group))
        return nv_link_kind_names[group];
    return nv_group_is_device(group) ? nv_device_kind_names[group - NV_GROUP_FIRST_DEVICE]
                                     : machine_groups[group - NV_GROUP_NCCL].name;
}

nv_group nv_group_find(const char *name)
{
    nv_group group = 0;
    while (group < NV_GROUP_COUNT && strcmp(nv_group_name(group), name) != 0)
        group++;
    return group;
}

const nv_param_table *nv_group_params(nv_group group)
{
    if (nv_group_is_link(group))
        return &nv_link_params;
    return nv_group_is_device(group) ? &nv_device_params : machine_groups[group - NV_GROUP_NCCL].params;
}

bool nv_group_has_param(nv_group group, const nv_param *param)
{
    if (nv_group_is_link(group))
        return nv_link_has_param((nv_link_kind)group, param);
    return !nv_group_is_device(group) ||
           nv_device_has_param((nv_device_kind)(group - NV_GROUP_FIRST_DEVICE), param);
}

const char *nv_group_selector(nv_group group)
{
    if (nv_group_is_link(group))
        return "generation";
    return nv_group_is_device(group) ? "model" : NULL;
}

bool nv_group_takes(nv_group group, const char *name)
{
    const char *selector = nv_group_selector(group);
    const nv_param *param = nv_param_find(nv_group_params(group), name);
    return param ? nv_group_has_param(group, param) : selector && strcmp(name, selector) == 0;
}

static void add_once(nv_words *words, const char *word)
{
    for (uint32_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return;
    NV_PUSH(*words, word);
}

void nv_group_words(nv_group group, nv_words *words)
{
    if (nv_group_selector(group))
        add_once(words, nv_group_selector(group));
    const nv_param_table *table = nv_group_params(group);
    for (size_t i = 0; i < table->count; i++)
        if (nv_group_has_param(group, &table->params[i]))
            add_once(words, table->params[i].name);
}

nv_catalog *nv_catalog_load(nv_error *error)
{
    nv_catalog *catalog = NV_NEW(nv_catalog, 1);
    for (const nv_shipped_file *file = nv_shipped_files; file->path; file++) {
        if (!nv_after(file->path, "hardware/"))
            continue;
        nv_json *root = nv_json_parse(file->text, file->path, error);
        NV_PUSH(catalog->files, root);
        if (!root || !nv_json_check_format(root, "nvsim-hardware", 1, error)) {
            nv_catalog_free(catalog);
            return NULL;
        }
    }
    return catalog;
}

void nv_catalog_free(nv_catalog *catalog)
{
    if (!catalog)
        return;
    for (uint32_t i = 0; i < catalog->files.count; i++)
        nv_json_free(catalog->files.items[i]);
    free(catalog->files.items);
    free(catalog);
}

/* A file is one group, or holds several under "groups". */
static const nv_json *find_group(const nv_catalog *catalog, const char *group)
{
    for (uint32_t i = 0; i < catalog->files.count; i++) {
        const nv_json *root = catalog->files.items[i];
        const nv_json *name = nv_json_get(root, "group");
        if (name && strcmp(name->text, group) == 0)
            return root;
        const nv_json *member = nv_json_get(nv_json_get(root, "groups"), group);
        if (member)
            return member;
    }
    return NULL;
}

const nv_json *nv_catalog_presets(const nv_catalog *catalog, const char *group)
{
    return nv_json_get(find_group(catalog, group), "presets");
}

static bool is_called(const nv_json *preset, const char *name)
{
    NV_JSON_EACH (alias, nv_json_get(preset, "aliases"))
        if (strcasecmp(alias->text, name) == 0)
            return true;
    nv_error ignored;
    double number = 0;
    if (nv_parse_number(name, &number, &ignored)) /* "4.0" is "4" */
        return strcmp(nv_show_number(number).text, preset->key) == 0;
    return nv_parse_choice(name, "", (const char *const[]){preset->key, NULL}, &(uint32_t){0}, &ignored);
}

const nv_json *nv_catalog_preset(const nv_catalog *catalog, const char *group, const char *name,
                                 nv_error *error)
{
    const nv_json *presets = nv_catalog_presets(catalog, group);
    nv_text names = {0};
    const nv_json *found = NULL;
    NV_JSON_EACH (preset, presets) {
        if (presets->count > 1 && strcmp(preset->key, "default") == 0)
            continue;
        nv_text_add(&names, "%s%s", names.length > 0 ? ", " : "", preset->key);
        if (is_called(preset, name))
            found = preset;
    }
    if (!found)
        nv_fail(error, NV_BAD_INPUT, "'%.60s' is not a preset of %s; choose from %s", name, group,
                nv_text_get(&names));
    nv_text_free(&names);
    return found;
}

const char *nv_catalog_usual(const nv_catalog *catalog, const char *group)
{
    const nv_json *usual = nv_json_get(find_group(catalog, group), "usual");
    return usual ? usual->text : "default";
}

const nv_json *nv_preset_figure(const nv_json *preset, const char *param)
{
    /* No chain is longer than the list of presets, unless it is a cycle. */
    for (uint32_t steps = 0; preset && steps < preset->parent->count; steps++) {
        const nv_json *figure = nv_json_get(preset, param);
        const nv_json *base = nv_json_get(preset, "extends");
        if (figure || !base)
            return figure;
        preset = nv_json_get(preset->parent, base->text);
    }
    return NULL;
}

const nv_json *nv_catalog_default(const nv_catalog *catalog, const char *group, const char *param)
{
    return nv_preset_figure(nv_json_get(nv_catalog_presets(catalog, group), "default"), param);
}

bool nv_words_fail_unknown(nv_words *words, const char *what, const char *word, nv_error *error)
{
    NV_PUSH(*words, NULL);
    nv_fail_unknown(error, what, word, words->items);
    free((void *)words->items);
    return false;
}
