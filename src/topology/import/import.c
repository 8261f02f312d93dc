/* Runs an import: picks the reader, writes the topology file and checks that it loads. */
#include "topology/import/import.h"

#include "base/limits.h"
#include "topology/import/host.h"
#include "topology/topology.h"

#include <string.h>

/* Where the XML begins, after any prompt, or NULL if the text holds none. */
static const char *find_xml(const char *text)
{
    const char *first = text + strspn(text, " \t\n");
    const char *system = strstr(text, "<system");
    if (*first == '<' && (system || !strstr(text, "GPU0")))
        return first;
    return system;
}

static char *name_from_path(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *dot = strrchr(name, '.');
    return dot && dot > name ? nv_format("%.*s", (int)(dot - name), name) : nv_strdup(name);
}

static bool check_length(const char *text, const char *name, nv_error *error)
{
    return strlen(text) <= NV_MAX_IMPORT_MIB << 20 ||
           nv_fail(error, NV_BAD_INPUT, "%s: over the limit of %d MiB, far more than describes one host",
                   name, NV_MAX_IMPORT_MIB);
}

static bool check_loads(const nv_host *host, const nv_text *json, nv_error *error)
{
    nv_topology *topology = nv_topology_parse(nv_text_get(json), "the topology made from it", NULL, error);
    if (!topology)
        return nv_fail_in(error, "%s", host->name);
    nv_topology_free(topology);
    return true;
}

bool nv_import_text(char *text, const char *name, const nv_import_options *options, nv_import *result,
                    nv_error *error)
{
    *result = (nv_import){0};
    if (!text)
        return false;
    nv_host host = {.name = name, .node_count = 1};
    const char *xml = find_xml(text);
    bool ok = check_length(text, name, error) && nv_host_load_cards(&host, error) &&
              (!options->gpu || nv_host_set_card(&host, options->gpu, error)) &&
              (xml ? nv_host_read_xml(&host, text, xml, error) : nv_host_read_matrix(&host, text, error)) &&
              nv_host_choose_nics(&host, options, error) &&
              (options->nodes == 0 || nv_host_plan_cluster(&host, options, error));
    if (ok) {
        char *machine_name = options->name ? nv_strdup(options->name) : name_from_path(name);
        nv_host_assume_the_rest(&host);
        nv_host_summarise(&host, &result->summary);
        nv_host_write(&host, machine_name, &result->json);
        free(machine_name);
        ok = check_loads(&host, &result->json, error);
    }
    result->assumptions = host.assumptions;
    free(host.cards.items);
    free(host.parts.items);
    free(host.gpus.items);
    free(host.nvlinks.items);
    free(text);
    return ok;
}

void nv_import_free(nv_import *result)
{
    nv_text_free(&result->json);
    nv_text_free(&result->summary);
    nv_strings_free(&result->assumptions);
}
