#include "support/loading.h"

#include "topology/target.h"

#include <check.h>
#include <string.h>

nv_topology *try_loading(const char *source, const char *settings, nv_error *error)
{
    nv_strings list = {0};
    for (const char *at = settings; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        NV_PUSH(list, nv_format("%.*s", (int)length, at));
        at += length;
    }
    char *text = nv_strdup(source);
    for (char *quote = text; (quote = strchr(quote, '`'));)
        *quote = '"';
    nv_topology *topology = text[0] == '{' ? nv_topology_parse(text, "test.json", &list, error)
                                           : nv_topology_load(text, &list, error);
    free(text);
    nv_strings_free(&list);
    return topology;
}

nv_topology *must_load(const char *source, const char *settings)
{
    nv_error error = {0};
    nv_topology *topology = try_loading(source, settings, &error);
    ck_assert_msg(topology, "%s", error.message);
    return topology;
}

const nv_link *link_called(const nv_topology *topology, const char *target)
{
    nv_error error = {0};
    nv_target found;
    ck_assert_msg(nv_target_find(topology, target, &found, &error), "%s", error.message);
    const nv_link *link = &topology->links[found.links.items[0]];
    nv_target_free(&found);
    return link;
}

uint32_t count_links_called(const nv_topology *topology, const char *target)
{
    nv_target found;
    nv_target_find(topology, target, &found, &(nv_error){0});
    uint32_t count = found.links.count;
    nv_target_free(&found);
    return count;
}
