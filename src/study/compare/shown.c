/* Turns what the inputs say of single parts into causes that name them. */
#include "study/compare/shown.h"

#include <string.h>

enum {
    PARTS_NAMED = 4
};

/* Frees the names. */
static char *name_some(nv_strings *names)
{
    nv_strings first = *names;
    first.count = NV_MIN(first.count, (uint32_t)PARTS_NAMED);
    char *joined = nv_strings_join(&first, "; ");
    char *text = nv_format("%s%s", joined, first.count < names->count ? "; and others" : "");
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
                               topology->devices[topology->gpus[link->gpu]].name);
    }
    if (cause.shown_at) {
        const char *subject = gpus.count == 1 ? "one GPU is" : "GPUs are";
        char *names = name_some(&gpus);
        cause.text = nv_format("%s off NVLink, with every link inactive: %s", subject, names);
        free(names);
    }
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

bool nv_links_are_stated(const nv_measured *measured, const nv_measured_curve *curve)
{
    bool is_stated = true;
    for (uint32_t rank = 0; is_stated && rank < curve->gpus.count; rank++) {
        is_stated = false;
        for (uint32_t i = 0; !is_stated && i < measured->stated_gpus.count; i++) {
            const nv_stated_gpu *stated = &measured->stated_gpus.items[i];
            is_stated = stated->gpu == curve->gpus.items[rank] &&
                        (!stated->host || nv_strings_find(&curve->hosts, stated->host) != NV_NONE);
        }
    }
    return is_stated;
}
