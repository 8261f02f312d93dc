/* Builds a setup in the host's process, where it only takes note of names and values. */
#include "api/setup.h"

#include "api/keeper.h"

#include <stdlib.h>
#include <string.h>

const char *nvsim_version(void)
{
    return NVSIM_VERSION;
}

static void free_entry(nv_setup_entry *entry)
{
    free(entry->name);
    free(entry->value);
}

/* Keeps a setup that is changed in a loop from growing. */
static void drop_replaced(nvsim_setup *setup, const nv_setup_entry *later)
{
    bool is_option = later->kind == NV_ENTRY_OPTION;
    if (is_option && nv_key_adds_up(later->name))
        return;
    for (size_t i = 0; i < setup->count; i++) {
        nv_setup_entry *entry = &setup->entries[i];
        if ((entry->kind == NV_ENTRY_OPTION) == is_option && strcmp(entry->name, later->name) == 0) {
            free_entry(entry);
            memmove(entry, entry + 1, (--setup->count - i) * sizeof *entry);
            return;
        }
    }
}

static void add(nvsim_setup *setup, const char *function, nv_entry_kind kind, const char *name,
                const char *value, double number)
{
    if (!setup || setup->error.status != NV_OK)
        return;
    if (!name || !value) {
        nv_fail(&setup->error, NV_BAD_INPUT, "%s: an argument is NULL", function);
        return;
    }
    nv_setup_entry entry = {kind, strdup(name), strdup(value), number};
    nv_setup_entry *grown = reallocarray(setup->entries, setup->count + 1, sizeof *grown);
    if (grown)
        setup->entries = grown;
    if (!grown || !entry.name || !entry.value) {
        free_entry(&entry);
        nv_fail(&setup->error, NV_SYSTEM_ERROR, "%s: out of memory", function);
        return;
    }
    drop_replaced(setup, &entry);
    setup->entries[setup->count++] = entry;
}

nvsim_setup *nvsim_setup_empty(void)
{
    return calloc(1, sizeof(nvsim_setup));
}

nvsim_setup *nvsim_setup_create(const char *topology)
{
    nvsim_setup *setup = nvsim_setup_empty();
    add(setup, __func__, NV_ENTRY_OPTION, "topology", topology, 0);
    return setup;
}

nvsim_setup *nvsim_setup_copy(const nvsim_setup *setup)
{
    nvsim_setup *copy = setup ? calloc(1, sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    copy->error = setup->error;
    copy->keeper = nv_keeper_share(setup->keeper);
    for (size_t i = 0; i < setup->count; i++) {
        const nv_setup_entry *entry = &setup->entries[i];
        add(copy, __func__, entry->kind, entry->name, entry->value, entry->number);
    }
    return copy;
}

void nvsim_setup_free(nvsim_setup *setup)
{
    if (!setup)
        return;
    for (size_t i = 0; i < setup->count; i++)
        free_entry(&setup->entries[i]);
    nv_keeper_release(setup->keeper);
    free(setup->entries);
    free(setup);
}

void nvsim_set(nvsim_setup *setup, const char *path, const char *value)
{
    add(setup, __func__, NV_ENTRY_SETTING, path, value, 0);
}

void nvsim_set_number(nvsim_setup *setup, const char *path, double value)
{
    add(setup, __func__, NV_ENTRY_NUMBER, path, "", value);
}

void nvsim_fault(nvsim_setup *setup, const char *spec)
{
    add(setup, __func__, NV_ENTRY_OPTION, "fault", spec, 0);
}

void nvsim_option(nvsim_setup *setup, const char *name, const char *value)
{
    add(setup, __func__, NV_ENTRY_OPTION, name, value, 0);
}
