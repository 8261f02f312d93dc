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

uint32_t link_called(const nv_topology *topology, const char *target)
{
    nv_error error = {0};
    nv_target found;
    ck_assert_msg(nv_target_find(topology, target, &found, &error), "%s", error.message);
    uint32_t link = found.links.items[0];
    nv_target_free(&found);
    return link;
}

const nv_link_spec *spec_called(const nv_topology *topology, const char *target)
{
    return nv_link_at(topology, link_called(topology, target)).spec;
}

uint32_t count_links_called(const nv_topology *topology, const char *target)
{
    nv_target found;
    nv_target_find(topology, target, &found, &(nv_error){0});
    uint32_t count = found.links.count;
    nv_target_free(&found);
    return count;
}

void assert_same_machine(const nv_topology *a, const nv_topology *b)
{
    ck_assert(a->device_count == b->device_count && a->link_count == b->link_count);
    bool same = a->gpudirect.rdma == b->gpudirect.rdma && a->recovery.detect_ps == b->recovery.detect_ps;
    for (uint32_t i = 0; same && i < a->device_count; i++) {
        nv_device one = nv_device_at(a, i), other = nv_device_at(b, i);
        same = strcmp(nv_device_name(a, i).text, nv_device_name(b, i).text) == 0 &&
               nv_topology_find(a, nv_device_name(b, i).text) == i && one.node == other.node &&
               one.number == other.number && one.unlisted == other.unlisted &&
               one.link_count == other.link_count &&
               memcmp((const char *)one.spec, (const char *)other.spec, sizeof *one.spec) == 0;
        for (uint32_t k = 0; same && k < one.link_count; k++)
            same = nv_device_link(one, k) == nv_device_link(other, k);
    }
    for (uint32_t i = 0; same && i < a->link_count; i++) {
        nv_link one = nv_link_at(a, i), other = nv_link_at(b, i);
        same = memcmp(one.ends, other.ends, sizeof one.ends) == 0 &&
               memcmp(one.ports, other.ports, sizeof one.ports) == 0 &&
               memcmp((const char *)one.spec, (const char *)other.spec, sizeof *one.spec) == 0;
    }
    ck_assert(same);
}
