/* Frees a row, and packs it for the way between processes. */
#include "sim/row.h"

#include "base/units.h"

#include <math.h>
#include <string.h>

const char *const nv_fidelity_names[] = {"auto", "packet", "train", "flow", NULL};
const char *const nv_fold_mode_names[] = {"auto", "off", "on", NULL};

nv_error nv_job_failure_error(const nv_job_failure *failure)
{
    nv_error error;
    nv_fail(&error, NV_JOB_FAILED, "%s%s%s", failure->cause, failure->advice[0] ? "; " : "", failure->advice);
    return error;
}

nv_doubt_cause nv_doubt_worst(const nv_doubt *doubt)
{
    nv_doubt_cause worst = 0;
    for (nv_doubt_cause cause = 1; cause < NV_DOUBT_COUNT; cause++)
        worst = doubt->shares[cause] > doubt->shares[worst] ? cause : worst;
    return worst;
}

void nv_doubt_warn(const nv_doubt *doubt, const nv_collective *collective, nv_strings *warnings)
{
    static const char *const causes[NV_DOUBT_COUNT] = {
        "back-pressure", "buffers that barely cover a round trip", "a link much slower than those beside it",
        "frequent errors"};
    nv_doubt_cause worst = nv_doubt_worst(doubt);
    if (doubt->shares[worst] <= NV_TOLERATED_DOUBT)
        return;
    const char *direction = worst == NV_DOUBT_SLOW_LINK ? "" : ", most likely too short";
    char *warning =
        nv_format("%s of %s: the time may be off by up to about %.0f%%%s, because trains "
                  "smooth over %s; --fidelity packet is exact, but slow",
                  nv_collective_names[collective->kind], nv_show_size(collective->size_bytes).text,
                  ceil(100 * doubt->shares[worst]), direction, causes[worst]);
    nv_strings_add_once(warnings, warning);
    free(warning);
}

/* Applies a macro to each of a row's arrays of plain data. */
#define EACH_ARRAY(apply, row)                                                                               \
    (apply((row)->outcomes), apply((row)->links), apply((row)->log), apply((row)->slices),                   \
     apply((row)->readings), apply((row)->lost_gpus))
#define FREE(array) free((array).items)
#define PACK(array) nv_text_add_bytes(bytes, (array).items, (array).count * sizeof *(array).items)
#define UNPACK(array)                                                                                        \
    ((array).capacity = (array).count,                                                                       \
     (array).items = take_items(&bytes, (array).count, sizeof *(array).items))

void nv_row_free(nv_row *row)
{
    EACH_ARRAY(FREE, row);
    nv_strings_free(&row->warnings);
    *row = (nv_row){0};
}

const nv_link_usage **nv_row_usages(const nv_topology *topology, const nv_row *row)
{
    const nv_link_usage **usages = NV_NEW(const nv_link_usage *, 2 * (size_t)topology->link_count);
    for (uint32_t i = 0; i < row->links.count; i++)
        usages[2 * row->links.items[i].link + row->links.items[i].direction] = &row->links.items[i];
    return usages;
}

void nv_row_pack(const nv_row *row, nv_text *bytes)
{
    nv_text_add_bytes(bytes, row, sizeof *row);
    EACH_ARRAY(PACK, row);
    for (uint32_t i = 0; i < row->warnings.count; i++)
        nv_text_add_bytes(bytes, row->warnings.items[i], strlen(row->warnings.items[i]) + 1);
}

static void *take_items(const char **bytes, uint32_t count, size_t size_bytes)
{
    void *items = nv_copy(*bytes, count, size_bytes);
    *bytes += count * size_bytes;
    return items;
}

void nv_row_unpack(const char *bytes, nv_row *row)
{
    memcpy(row, bytes, sizeof *row);
    bytes += sizeof *row;
    EACH_ARRAY(UNPACK, row);
    uint32_t warning_count = row->warnings.count;
    row->warnings = (nv_strings){0};
    for (uint32_t i = 0; i < warning_count; i++, bytes += strlen(bytes) + 1)
        nv_strings_add(&row->warnings, bytes);
}
