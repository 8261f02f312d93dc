/* Turns what the inputs say of single parts into causes that name them. */
#include "study/compare/shown.h"

#include "study/compare/scene.h"

#include <string.h>

enum {
    PARTS_NAMED = 4
};

/* "STATEMENT: NAME; NAME". Frees the names. */
static char *name_some(const char *statement, nv_strings *names)
{
    char *joined = nv_strings_join_some(names, "; ", PARTS_NAMED, "; and others");
    char *text = nv_format("%s: %s", statement, joined);
    free(joined);
    nv_strings_free(names);
    return text;
}

nv_cause nv_shown_gpus_off(const nv_measured *measured)
{
    const nv_topology *topology = measured->study.topology;
    nv_cause cause = {0};
    nv_strings gpus = {0};
    for (uint32_t i = 0; i < measured->link_errors.count; i++) {
        const nv_link_errors *link = &measured->link_errors.items[i];
        if (!link->is_gpu_off)
            continue;
        if (!cause.shown_at)
            cause.shown_at = nv_format("%s:%u", link->file, link->line);
        nv_strings_add_once(&gpus, link->gpu_place);
        nv_strings_format_once(&cause.change.settings, "%s/link*.enabled=false",
                               nv_device_name(topology, topology->gpus[link->gpu]).text);
    }
    if (cause.shown_at)
        cause.text = name_some(gpus.count == 1 ? "one GPU is off NVLink, with every link inactive"
                                               : "GPUs are off NVLink, with every link inactive",
                               &gpus);
    return cause;
}

nv_cause nv_shown_links(const nv_measured *measured, nv_link_trouble trouble)
{
    static const char *const troubles[NV_TROUBLE_COUNT] = {"are down", "are slow", "resend damaged packets"};
    nv_cause cause = {0};
    const nv_link_errors *first = NULL;
    bool is_one_gpu = true;
    for (uint32_t i = 0; i < measured->link_errors.count; i++) {
        const nv_link_errors *link = &measured->link_errors.items[i];
        char *fault = link->is_gpu_off ? NULL : nv_link_errors_fault(link, trouble);
        if (!fault)
            continue;
        NV_PUSH(cause.change.faults, fault);
        first = first ? first : link;
        is_one_gpu &= strcmp(link->gpu_place, first->gpu_place) == 0;
    }
    if (!first)
        return cause;
    nv_text text = {0};
    nv_text_add(&text, "NVLinks %s%s, first among them %s", is_one_gpu ? "of one GPU " : "",
                troubles[trouble], first->place);
    if (trouble == NV_TROUBLE_SLOW)
        nv_text_add(&text, ", at %.0f%% of its speed", 100 * first->slow_share);
    cause.text = text.chars;
    cause.shown_at = nv_format("%s:%u", first->file, first->line);
    return cause;
}

/* The machine's NICs may have other names, so a NIC's place in the full list gives its rail. */
static void add_missing_nics(const nv_topology *topology, const nv_measured_curve *curve,
                             const nv_nic_list *list, nv_link_kind network, nv_cause *cause,
                             nv_strings *missing)
{
    const nv_strings *all = &nv_facts_most_nics(&curve->facts)->names;
    uint32_t node = nv_strings_find(&curve->hosts, list->host);
    if (list->names.count >= all->count || (node == NV_NONE && curve->hosts.count > 0))
        return;
    /* Without a device list, hosts take the nodes in the order of their messages. */
    nv_indices nics =
        nv_serving_nics(topology, node != NV_NONE ? node : (uint32_t)(list - curve->facts.nic_lists.items));
    nv_indices places = {0};
    for (uint32_t i = 0; i < all->count; i++)
        if (nv_strings_find(&list->names, all->items[i]) == NV_NONE)
            NV_PUSH(places, i);
    /* Hosts that name their NICs differently, or list two ports of one, do not show which is lost. */
    uint32_t lost = list->names.count < nics.count ? all->count - list->names.count : 0;
    bool is_named = places.count == lost;
    for (uint32_t i = 0; i < lost; i++) {
        uint32_t rail = (is_named ? places.items[i] : i) * nics.count / (list->names.count + lost);
        nv_strings_format_once(&cause->change.faults, "link_down,on=%s/%s0",
                               nv_device_name(topology, nics.items[rail]).text, nv_link_kind_name(network));
        NV_PUSH(*missing,
                nv_format("%s of host %s", is_named ? all->items[places.items[i]] : "one", list->host));
        if (!cause->shown_at)
            cause->shown_at = nv_format("%s:%u", curve->log, list->line);
    }
    free(places.items);
    free(nics.items);
}

nv_cause nv_shown_dead_nics(const nv_comparison *comparison, nv_link_kind network)
{
    const nv_measured *measured = comparison->measured;
    nv_cause cause = {0};
    nv_strings missing = {0};
    /* The slowest run comes first, since hosts change nodes from run to run, and causes are tried on it. */
    for (uint32_t i = 0; !cause.shown_at && i < measured->curves.count; i++) {
        uint32_t index = (comparison->worst_curve + i) % measured->curves.count;
        const nv_measured_curve *curve = &measured->curves.items[index];
        for (uint32_t k = 0; nv_curve_lags(&comparison->curves[index]) && k < curve->facts.nic_lists.count;
             k++)
            add_missing_nics(measured->study.topology, curve, &curve->facts.nic_lists.items[k], network,
                             &cause, &missing);
    }
    if (cause.shown_at)
        cause.text = name_some(missing.count == 1 ? "one NIC is dead, as only other hosts list it"
                                                  : "NICs are dead, as only other hosts list them",
                               &missing);
    return cause;
}
