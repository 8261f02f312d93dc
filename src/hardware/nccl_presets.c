/* Chooses NCCL's figures by release, transport and nccl.ideal, and lists the retired names. */
#include "hardware/nccl_presets.h"

#include <string.h>

static const struct {
    const char *path, *successor;
} retired[] = {
    {"nccl.tuning_ring_gbs", "rings are planned at the speeds that NCCL's search tries"},
    {"nccl.tree_share", "each direction of a tree has half a channel, and nccl.tree_branch slows it"},
    {"nccl.chain_slice", "chains move NCCL's own chunks, and `run` overlaps iterations as nccl-tests does"},
};

char *nv_retired_warning(const char *path)
{
    for (size_t i = 0; i < NV_COUNT(retired); i++)
        if (strcmp(retired[i].path, path) == 0)
            return nv_format("%s is retired and changes nothing: %s", path, retired[i].successor);
    return NULL;
}

/* The figure under nccl.ideal. Every delay and rate of the group is a cost of software and vanishes, except
 * the tuner's. The few other costs have figures of their own. */
static const nv_json *ideal_figure(const nv_catalog *catalog, const nv_param *param)
{
    if (nv_after(param->name, "tuning_"))
        return NULL;
    const char *name = param->type == NV_PARAM_TIME  ? "delay"
                       : param->type == NV_PARAM_GBS ? "rate"
                                                     : param->name;
    return nv_catalog_default(catalog, "ideal", name);
}

const nv_json *nv_nccl_figure(const nv_catalog *catalog, const nv_nccl_spec *spec, const nv_param *param,
                              const nv_json *usual)
{
    const nv_json *transport =
        nv_json_get(nv_catalog_presets(catalog, "transport"), nv_transport_names[spec->transport]);
    const nv_json *figure = spec->ideal ? ideal_figure(catalog, param) : NULL;
    if (!figure)
        figure = usual ? usual : nv_preset_figure(transport, param->name);
    NV_JSON_EACH (earlier, nv_json_get(figure, "before")) {
        uint32_t version = 0;
        if (nv_parse_release(earlier->key, &version, &(nv_error){0}) && spec->version < version)
            return earlier;
    }
    return figure;
}

void nv_nccl_settle_version(nv_nccl_spec *spec, nv_strings *warnings)
{
    uint32_t given = spec->version;
    const char *lists[] = {nv_env_text(&spec->env, "NCCL_ALGO"), nv_env_text(&spec->env, "NCCL_PROTO")};
    for (size_t i = 0; i < NV_COUNT(lists); i++)
        if (given < NV_NCCL(24, 0) && lists[i] && strchr(lists[i], ':'))
            nv_strings_add_once(
                warnings,
                "--env: lists by collective are simulated as given, but NCCL reads them only from 2.24");
    if (given < NV_NCCL(18, 0))
        spec->version = NV_NCCL(18, NV_LAST_PATCH);
    else if (given > NV_NCCL(30, NV_LAST_PATCH))
        spec->version = NV_NCCL(30, NV_LAST_PATCH);
    else
        return;
    NV_PUSH(*warnings,
            nv_format("nccl.version: NCCL %s is not modelled, so the nearest, %s, stands in for it",
                      nv_show_release(given).text, nv_show_release(spec->version).text));
}
