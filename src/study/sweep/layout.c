/* Chooses the x axis and the curves of a sweep's charts. */
#include "study/sweep/layout.h"

#include "base/units.h"
#include "report/fields.h"
#include "study/sweep/quantity.h"

#include <math.h>
#include <string.h>

enum {
    MIN_SIZES_FOR_A_CURVE = 4,
    MAX_NAMED_TICKS = 8,
    WIDE_RATIO = 16, /* of the largest value to the least, from which a scale may be logarithmic */
};

/* What may be left of a size that was rounded down. */
#define ROUNDED_SHARE 0.999

/* Whether the summary's rows differ in this varied name. They do not in the seed, which they average. */
static bool tells_rows_apart(const cJSON *axis)
{
    const char *name = nv_string(axis, "name");
    return cJSON_GetArraySize(nv_member(axis, "values")) > 1 && strcmp(name, "seed") != 0 &&
           strcmp(name, "collective") != 0;
}

/* The varied quantity with the most values, or NULL. */
static const cJSON *longest_quantity(const cJSON *axes)
{
    const cJSON *longest = NULL;
    for (const cJSON *axis = axes->child; axis; axis = axis->next) {
        const cJSON *values = nv_member(axis, "values");
        if (tells_rows_apart(axis) && nv_quantity_of(axis) &&
            cJSON_GetArraySize(values) >= cJSON_GetArraySize(nv_member(longest, "values")))
            longest = axis;
    }
    return longest;
}

static bool same_curve(const cJSON *axes, const cJSON *a, const cJSON *b)
{
    for (const cJSON *axis = axes->child; axis; axis = axis->next)
        if (strcmp(nv_string(a, nv_string(axis, "name")), nv_string(b, nv_string(axis, "name"))) != 0)
            return false;
    return strcmp(nv_string(a, "collective"), nv_string(b, "collective")) == 0;
}

/* The most sizes that one point has of one collective. */
static int count_sizes(const cJSON *axes, const cJSON *rows)
{
    int most = 0;
    int count = 0;
    for (const cJSON *row = rows->child; row; row = row->next) {
        count++;
        most = NV_MAX(most, count);
        if (row->next && !same_curve(axes, row, row->next))
            count = 0;
    }
    return most;
}

typedef struct {
    double least, least_positive, most;
    bool even, geometric; /* whether they rise by equal steps, or by equal factors */
} spacing;

static spacing measure_spacing(const cJSON *values, const nv_quantity *kind)
{
    spacing found = {INFINITY, INFINITY, -INFINITY, .even = true, .geometric = true};
    double first = NAN;
    double second = NAN;
    for (const cJSON *item = values->child; item; item = item->next) {
        double value = nv_quantity_value(kind, item->valuestring);
        if (item == values->child)
            first = value;
        else if (item == values->child->next)
            second = value;
        if (item != values->child) {
            double step = value - found.most;
            found.even = found.even && step > 0 && fabs(step / (second - first) - 1) < 1e-6;
            found.geometric =
                found.geometric && step > 0 && fabs(value / found.most / (second / first) - 1) < 1e-6;
        }
        found.least = fmin(found.least, value);
        found.most = fmax(found.most, value);
        found.least_positive = value > 0 ? fmin(found.least_positive, value) : found.least_positive;
    }
    return found;
}

/* A few regular values are the ticks, as the user wrote them. So are those that fit no scale: 0, 1e-9, 1e-6.
 */
static void choose_scale(nv_sweep_layout *layout, const cJSON *axis, const nv_quantity *kind)
{
    const cJSON *values = nv_member(axis, "values");
    spacing found = measure_spacing(values, kind);
    bool wide = !found.even && found.most >= WIDE_RATIO * found.least_positive;
    bool regular = (found.even || found.geometric) && cJSON_GetArraySize(values) <= MAX_NAMED_TICKS;
    layout->x = (nv_axis){.label = nv_string(axis, "name")};
    if (!regular && !(wide && found.least <= 0)) {
        layout->x.unit = wide && kind->wide_scale == NV_SCALE_BYTES ? NULL : kind->unit;
        layout->x.scale = wide ? kind->wide_scale : NV_SCALE_TIGHT;
        return;
    }
    for (const cJSON *value = values->child; value; value = value->next)
        nv_strings_add(&layout->x_names, value->valuestring);
    layout->x.names = (const char *const *)layout->x_names.items;
    layout->x.name_count = layout->x_names.count;
}

static double place_of(const nv_sweep_layout *layout, const nv_quantity *kind, const char *value)
{
    for (uint32_t i = 0; i < layout->x_names.count; i++)
        if (strcmp(layout->x_names.items[i], value) == 0)
            return i;
    return nv_quantity_value(kind, value);
}

/* A size is rounded down to what the ranks can share, but 1 GiB over 6 GPUs still belongs with 1 GiB. */
static double nominal_bytes(double size_bytes)
{
    double power = exp2(ceil(log2(size_bytes)));
    return size_bytes > ROUNDED_SHARE * power ? power : size_bytes;
}

/* As "ring" does, where "4" and "none" need the name that they are a value of. */
static bool speaks_for_itself(const char *value)
{
    static const char *const vague[] = {"true", "false", "on", "off", "none", "auto"};
    for (size_t i = 0; i < NV_COUNT(vague); i++)
        if (strcmp(value, vague[i]) == 0)
            return false;
    return !strchr("0123456789.-", *value);
}

static char *name_of(const cJSON *axes, const cJSON *along, const cJSON *row, bool with_size)
{
    nv_text name = {0};
    for (const cJSON *axis = axes->child; axis; axis = axis->next) {
        if (axis == along || !tells_rows_apart(axis))
            continue;
        const char *key = nv_string(axis, "name");
        const char *value = nv_string(row, key);
        bool bare = speaks_for_itself(value);
        nv_text_add(&name, "%s%s%s%s", name.length > 0 ? ", " : "", bare ? "" : key, bare ? "" : "=", value);
    }
    if (with_size)
        nv_text_add(&name, "%s%s", name.length > 0 ? ", " : "",
                    nv_show_rough_size(nominal_bytes(nv_number(row, "size_bytes"))).text);
    return name.chars ? name.chars : nv_strdup("");
}

static double shared_size_bytes(const cJSON *rows)
{
    double least = NAN;
    double most = NAN;
    for (const cJSON *row = rows->child; row; row = row->next) {
        least = fmin(least, nv_number(row, "size_bytes"));
        most = fmax(most, nv_number(row, "size_bytes"));
    }
    return least >= ROUNDED_SHARE * most ? nominal_bytes(most) : 0;
}

static bool has_several_loads(const cJSON *rows)
{
    for (const cJSON *row = rows->child; row; row = row->next)
        if (nv_number(row, "offered") > 0 && nv_number(row, "offered") != nv_number(rows->child, "offered"))
            return true;
    return false;
}

nv_sweep_layout nv_sweep_lay_out(const cJSON *sweep)
{
    const cJSON *axes = nv_member(sweep, "vary");
    const cJSON *rows = nv_member(sweep, "summary");
    int size_count = count_sizes(axes, rows);
    bool by_size = size_count >= MIN_SIZES_FOR_A_CURVE;
    bool by_load = has_several_loads(rows);
    const cJSON *along = by_size || by_load ? NULL : longest_quantity(axes);
    const nv_quantity *kind = along ? nv_quantity_of(along) : NULL;

    nv_sweep_layout layout = {.size_bytes = shared_size_bytes(rows)};
    for (const cJSON *row = nv_member(sweep, "results")->child; row; row = row->next)
        nv_line_rates_add(&layout.line_rates, nv_number(row, "line_gbs"));
    if (by_size)
        layout.x = (nv_axis){.label = "Message size", .scale = NV_SCALE_BYTES};
    else if (by_load)
        layout.x = (nv_axis){.label = "Offered load"};
    else if (kind)
        choose_scale(&layout, along, kind);
    for (const cJSON *row = rows->child; row; row = row->next) {
        /* A point that failed before it had any row belongs to no curve. */
        if (cJSON_IsNull(nv_member(row, "size_bytes")))
            continue;
        nv_sweep_mark mark = {
            .row = row,
            .collective = nv_string(row, "collective"),
            .name = name_of(axes, along, row, !by_size && size_count > 1),
            .x = kind ? place_of(&layout, kind, nv_string(row, layout.x.label))
                      : nv_number(row, by_load ? "offered" : "size_bytes"),
        };
        NV_PUSH(layout.marks, mark);
        nv_strings_add_once(&layout.collectives, mark.collective);
    }
    return layout;
}

void nv_sweep_layout_free(nv_sweep_layout *layout)
{
    for (uint32_t i = 0; i < layout->marks.count; i++)
        free(layout->marks.items[i].name);
    free(layout->marks.items);
    nv_strings_free(&layout->x_names);
    nv_strings_free(&layout->line_rates.names);
    nv_strings_free(&layout->collectives);
}
