#include "cli/common.h"

#include "report/output.h"
#include "study/saved.h"
#include "report/table.h"
#include "sim/faults/fault.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

const char *const nv_report_format_names[] = {"table", "json", "csv", NULL};

const nv_option_group nv_report_options = {
    "Output",
    (const nv_option[]){
        {.name = "format",
         .value = "FORMAT",
         .help = "how to write the result",
         .choices = nv_report_format_names,
         .by_default = "table"},
        {.name = "output",
         .value = "FILE",
         .help = "write to this file, not to standard output; .json and .csv imply their format"},
        {0},
    },
};

nv_report_format nv_cli_format(const nv_args *args)
{
    const char *name = nv_args_text(args, "format");
    const char *path = nv_args_text(args, "output");
    if (!name && path && strrchr(path, '.'))
        name = strrchr(path, '.') + 1;
    for (size_t i = 0; name && nv_report_format_names[i]; i++)
        if (strcasecmp(name, nv_report_format_names[i]) == 0)
            return (nv_report_format)i;
    return NV_FORMAT_TABLE;
}

const char *nv_cli_output_path(const nv_args *args, const char *key)
{
    const char *path = nv_args_text(args, key);
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

/* Devices and pipes can be shared. */
static bool same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    if (stat(one, &first) != 0 || stat(other, &second) != 0)
        return strcmp(one, other) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool overwrites_input(const nv_args *args, const char *path)
{
    struct stat found;
    if (stat(path, &found) != 0)
        return false;
    for (uint32_t i = 0; i < args->operands.count; i++)
        if (same_file(path, args->operands.items[i]))
            return true;
    for (const cJSON *option = args->options.values->child; option; option = option->next)
        if (nv_is_path_key(option->string) && cJSON_IsString(option) && same_file(path, option->valuestring))
            return true;
    return false;
}

bool nv_cli_check_outputs(const nv_args *args, const char *const *keys, nv_error *error)
{
    for (const char *const *key = keys; *key; key++) {
        const char *path = nv_cli_output_path(args, *key);
        if (!path)
            continue;
        if (overwrites_input(args, path))
            return nv_config_fail(&args->options, *key, error, "%s is also an input; choose another name",
                                  path);
        for (const char *const *earlier = keys; earlier != key; earlier++) {
            const char *other = nv_cli_output_path(args, *earlier);
            if (other && same_file(path, other))
                return nv_config_fail(&args->options, *key, error,
                                      "--%s also writes %s; give each a file of its own", *earlier, path);
        }
        if (!nv_output_check(path, error))
            return false;
    }
    return true;
}

bool nv_cli_write(const nv_args *args, const char *key, const nv_text *text, nv_error *error)
{
    const char *path = nv_cli_output_path(args, key);
    return path ? nv_output_write(path, text, error) : nv_print(text, error);
}

bool nv_cli_report(const nv_args *args, const nv_text *table, const cJSON *document, const cJSON *rows,
                   nv_error *error)
{
    nv_report_format format = nv_cli_format(args);
    if (format == NV_FORMAT_TABLE)
        return nv_cli_write(args, "output", table, error);

    nv_text text = {0};
    if (format == NV_FORMAT_JSON)
        nv_write_result(&text, document, nv_cli_output_path(args, "output"));
    else
        nv_write_csv(&text, rows);
    bool ok = nv_cli_write(args, "output", &text, error);
    nv_text_free(&text);
    return ok;
}

const nv_option_group nv_topology_options = {
    "Machine",
    (const nv_option[]){
        {.name = "set",
         .value = "PATH=VALUE",
         .help = "override a parameter, such as nodes=4, nvlink.generation=5 or nvlink.ber=1e-6 "
                 "('nvsim info TOPOLOGY --parameters' lists them)",
         .repeats = true},
        {0},
    },
};

nv_topology *nv_cli_topology(const nv_args *args, nv_error *error)
{
    nv_topology *topology = nv_config_topology(&args->options, error);
    if (topology)
        nv_warn_all(&topology->warnings);
    return topology;
}

const nv_option_group nv_simulation_options = {
    "Simulation",
    (const nv_option[]){
        {.name = "fidelity",
         .value = "GRAIN",
         .help = "the unit of simulation, where finer is slower and auto takes the finest that is quick",
         .choices = (const char *const[]){"auto", "packet", "train", "flow", NULL},
         .by_default = "auto"},
        {.name = "fault",
         .value = "SPEC",
         .help =
             "inject KIND[,on=TARGET][,at=TIME][,for=TIME][,rate=X]. KIND is ber (also takes to=, over=), "
             "burst (length=, gap=), link_flap (outage=), lane_down, link_down, switch_down or gpu_down. "
             "TARGET is such as gpu0, gpu0/link3, gpu0/link3/lane1 or nvswitch2, with * as a wildcard",
         .offers = nv_fault_kind_names,
         .repeats = true},
        {.name = "faults", .value = "FILE", .help = "inject a JSON list of faults", .repeats = true},
        {.name = "seed", .value = "N", .help = "the same input and seed give the same result (default 1)"},
        {.name = "jobs", .letter = 'j', .value = "N", .help = "worker processes (default: one per core)"},
        {0},
    },
};
