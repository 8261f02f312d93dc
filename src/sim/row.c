/* Frees a row, and packs it for the way between processes. */
#include "sim/row.h"

#include <string.h>

const char *const nv_fidelity_names[] = {"auto", "packet", "train", "flow", NULL};

nv_error nv_job_failure_error(const nv_job_failure *failure)
{
    nv_error error;
    nv_fail(&error, NV_JOB_FAILED, "%s%s%s", failure->cause, failure->advice[0] ? "; " : "", failure->advice);
    return error;
}

void nv_row_free(nv_row *row)
{
    free(row->outcomes.items);
    free(row->links.items);
    free(row->log.items);
    free(row->slices.items);
    free(row->lost_gpus.items);
    nv_strings_free(&row->warnings);
    *row = (nv_row){0};
}

#define PACK(bytes, array) nv_text_add_bytes(bytes, (array).items, (array).count * sizeof *(array).items)

void nv_row_pack(const nv_row *row, nv_text *bytes)
{
    nv_text_add_bytes(bytes, row, sizeof *row);
    PACK(bytes, row->outcomes);
    PACK(bytes, row->links);
    PACK(bytes, row->log);
    PACK(bytes, row->slices);
    PACK(bytes, row->lost_gpus);
    for (uint32_t i = 0; i < row->warnings.count; i++)
        nv_text_add_bytes(bytes, row->warnings.items[i], strlen(row->warnings.items[i]) + 1);
}

static void *take_items(const char **bytes, uint32_t count, size_t size_bytes)
{
    void *items = nv_copy(*bytes, count, size_bytes);
    *bytes += count * size_bytes;
    return items;
}

#define UNPACK(bytes, array)                                                                                 \
    ((array).capacity = (array).count,                                                                       \
     (array).items = take_items(bytes, (array).count, sizeof *(array).items))

void nv_row_unpack(const char *bytes, nv_row *row)
{
    memcpy(row, bytes, sizeof *row);
    bytes += sizeof *row;
    UNPACK(&bytes, row->outcomes);
    UNPACK(&bytes, row->links);
    UNPACK(&bytes, row->log);
    UNPACK(&bytes, row->slices);
    UNPACK(&bytes, row->lost_gpus);
    uint32_t warning_count = row->warnings.count;
    row->warnings = (nv_strings){0};
    for (uint32_t i = 0; i < warning_count; i++, bytes += strlen(bytes) + 1)
        nv_strings_add(&row->warnings, bytes);
}
