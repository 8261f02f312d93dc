/* Reads a JSON file of faults into the text form that --fault takes. */
#include "sim/faults/fault.h"

#include "base/json/json.h"

#include <string.h>

static bool add_field(const nv_json *value, nv_text *spec, nv_error *error)
{
    const char *text = NULL;
    if (!nv_json_scalar(value, &text, error))
        return false;
    if (strchr(text, ','))
        return nv_json_fail(value, error,
                            "'%s' has a comma; use a decimal point, and one fault for each target", text);
    nv_text_add(spec, ",%s=%s", value->key, text);
    return true;
}

static bool write_spec(const nv_json *entry, nv_text *spec, nv_error *error)
{
    if (entry->type == NV_JSON_STRING) {
        nv_text_add(spec, "%s", entry->text);
        return true;
    }
    uint32_t kind = 0;
    if (!nv_json_check_keys(entry, nv_fault_keys, error) || !nv_json_need(entry, "kind", error) ||
        !nv_json_choice(nv_json_get(entry, "kind"), "kind of fault", nv_fault_kind_names, &kind, error))
        return false;
    nv_text_add(spec, "%s", nv_fault_kind_names[kind]);
    for (const char *const *name = nv_fault_keys + 1; *name; name++)
        if (nv_json_get(entry, *name) && !add_field(nv_json_get(entry, *name), spec, error))
            return false;
    return true;
}

/* Parses the spec too, while a mistake can still be given its line. */
static bool read_entry(const nv_json *entry, nv_strings *specs, nv_error *error)
{
    nv_text spec = {0};
    nv_fault fault = {0};
    bool read = write_spec(entry, &spec, error) &&
                (nv_fault_parse(nv_text_get(&spec), &fault, error) || nv_json_fail_in(entry, error));
    if (read)
        nv_strings_add(specs, nv_text_get(&spec));
    nv_fault_free(&fault);
    nv_text_free(&spec);
    return read;
}

static bool read_list(const nv_json *root, nv_strings *specs, nv_error *error)
{
    static const char *const keys[] = {"format", "version", "description", "faults", NULL};
    const nv_json *list = root;
    if (nv_json_get(root, "kind"))
        return nv_json_fail(root, error, "this is one fault, not a list of them; put it inside [ and ]");
    if (root->type == NV_JSON_OBJECT) {
        if (!nv_json_check_format(root, "nvsim-faults", 1, error) || !nv_json_check_keys(root, keys, error))
            return false;
        list = nv_json_need(root, "faults", error);
    }
    if (!list || !nv_json_expect(list, NV_JSON_ARRAY, error))
        return false;
    if (list->count > NV_MAX_FAULTS)
        return nv_json_fail(list, error, "%u faults are more than the limit of %d; use wildcards",
                            list->count, NV_MAX_FAULTS);
    NV_JSON_EACH (entry, list) {
        if (!read_entry(entry, specs, error))
            return false;
    }
    return true;
}

bool nv_fault_file_read(const char *path, nv_strings *specs, nv_error *error)
{
    nv_json *root = nv_json_read(path, error);
    if (!root)
        return false;
    bool read = read_list(root, specs, error);
    nv_json_free(root);
    return read;
}
