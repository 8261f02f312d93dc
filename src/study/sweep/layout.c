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

/* A size that was rounded down to what the ranks can share keeps at least this share. */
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

/* A few evenly or geometrically spaced values become the ticks, as the user wrote them. So do values that fit
 * no scale, such as 0, 1e-9, 1e-6. */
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

/* Whether a value makes a legend by itself. "ring" does; "4" and "none" need their name before them. */
static bool speaks_for_itself(const char *value)
{
    static const char *const vague[] = {"true", "false", "on", "off", "none", "auto"};
    for (size_t i = 0; i < NV_COUNT(vague); i++)
        if (strcmp(value, vague[i]) == 0)
            return false;
    return !strchr("0123456789.-", *value);
}

static void add_value(nv_text *name, const cJSON *row, const char *key)
{
    nv_text value = {0};
    nv_write_scalar(&value, nv_member(row, key));
    bool bare = speaks_for_itself(nv_text_get(&value));
    nv_text_add(name, "%s%s%s%s", name->length > 0 ? ", " : "", bare ? "" : key, bare ? "" : "=",
                nv_text_get(&value));
    nv_text_free(&value);
}

static bool differs_in(const cJSON *rows, const char *key)
{
    for (const cJSON *row = rows->child; row; row = row->next)
        if (nv_member(row, key) && !cJSON_IsNull(nv_member(row, key)) &&
            !cJSON_Compare(nv_member(row, key), nv_member(rows->child, key), true))
            return true;
    return false;
}

/* What tells curves apart, beside the collective and the size. */
typedef struct {
    nv_strings keys;
    uint32_t grouping; /* so many of the first keys have a chart for each of their values */
} curve_keys;

static curve_keys find_curve_keys(const cJSON *sweep, const char *x_key)
{
    curve_keys found = {0};
    nv_indices counts = {0};
    double curve_count = 1;
    for (const cJSON *axis = nv_member(sweep, "vary")->child; axis; axis = axis->next) {
        if (!tells_rows_apart(axis) || strcmp(nv_string(axis, "name"), x_key) == 0)
            continue;
        nv_strings_add(&found.keys, nv_string(axis, "name"));
        NV_PUSH(counts, (uint32_t)cJSON_GetArraySize(nv_member(axis, "values")));
        curve_count *= counts.items[counts.count - 1];
    }
    while (curve_count > NV_SWEEP_CURVES_IN_CHART && found.grouping + 1 < counts.count)
        curve_count /= counts.items[found.grouping++];
    free(counts.items);
    const cJSON *rows = nv_member(sweep, "summary");
    for (const cJSON *field = nv_member(sweep, "key_fields")->child;
         field && !nv_member(rows->child, "collective"); field = field->next)
        if (strcmp(field->valuestring, x_key) != 0 && differs_in(rows, field->valuestring))
            nv_strings_add_once(&found.keys, field->valuestring);
    return found;
}

static void name_mark(nv_sweep_mark *mark, const curve_keys *keys, bool with_size)
{
    nv_text name = {0}, group = {0}, in_group = {0};
    nv_shown size = nv_show_rough_size(with_size ? nominal_bytes(nv_number(mark->row, "size_bytes")) : 0);
    nv_text_add(&group, "%s%s%s", mark->collective, with_size ? " at " : "", with_size ? size.text : "");
    for (uint32_t i = 0; i < keys->keys.count; i++) {
        add_value(&name, mark->row, keys->keys.items[i]);
        add_value(i < keys->grouping ? &group : &in_group, mark->row, keys->keys.items[i]);
    }
    nv_text_add(&name, "%s%s", with_size && name.length > 0 ? ", " : "", with_size ? size.text : "");
    nv_text_add(&in_group, "%s", in_group.length > 0 ? "" : mark->collective);
    mark->name = name.chars;
    mark->group = group.chars;
    mark->name_in_group = in_group.chars;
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

/* A field along which one point's own rows make a curve, or NULL. */
static const char *own_axis(const cJSON *rows, int size_count, nv_axis *x)
{
    if (nv_member(rows->child, "collective")) {
        *x = size_count >= MIN_SIZES_FOR_A_CURVE ? (nv_axis){"Message size", .scale = NV_SCALE_BYTES} : *x;
        return x->label ? "size_bytes" : NULL;
    }
    if (differs_in(rows, "offered")) {
        *x = (nv_axis){.label = "Offered load"};
        return "offered";
    }
    if (!cJSON_IsNumber(nv_member(rows->child, "ber")) || !differs_in(rows, "ber"))
        return NULL;
    *x = (nv_axis){"Raw bit error rate", .scale = NV_SCALE_LOG};
    return "ber";
}

nv_sweep_layout nv_sweep_lay_out(const cJSON *sweep)
{
    const cJSON *axes = nv_member(sweep, "vary");
    const cJSON *rows = nv_member(sweep, "summary");
    nv_sweep_layout layout = {.size_bytes = shared_size_bytes(rows)};
    int size_count = nv_member(rows->child, "collective") ? count_sizes(axes, rows) : 0;
    const char *field = own_axis(rows, size_count, &layout.x);
    const cJSON *along = field ? NULL : longest_quantity(axes);
    const nv_quantity *kind = along ? nv_quantity_of(along) : NULL;
    if (kind)
        choose_scale(&layout, along, kind);
    for (const cJSON *row = nv_member(sweep, "results")->child; row; row = row->next)
        nv_line_rates_add(&layout.line_rates, nv_number(row, "line_gbs"));

    curve_keys keys = find_curve_keys(sweep, field ? field : nv_string(along, "name"));
    for (const cJSON *row = rows->child; row; row = row->next) {
        /* A point that failed before it had any row belongs to no curve. */
        if (cJSON_IsNull(nv_member(row, "size_bytes")))
            continue;
        nv_sweep_mark mark = {row, .collective = nv_string(row, "collective")};
        if (kind || field)
            mark.x = kind ? place_of(&layout, kind, nv_string(row, layout.x.label)) : nv_number(row, field);
        name_mark(&mark, &keys, !field && size_count > 1);
        NV_PUSH(layout.marks, mark);
        nv_strings_add_once(&layout.collectives, mark.collective);
        nv_strings_add_once(&layout.groups, mark.group);
    }
    layout.has_several_sizes = !field && size_count > 1;
    nv_strings_free(&keys.keys);
    return layout;
}

void nv_sweep_layout_free(nv_sweep_layout *layout)
{
    for (uint32_t i = 0; i < layout->marks.count; i++) {
        free(layout->marks.items[i].name);
        free(layout->marks.items[i].group);
        free(layout->marks.items[i].name_in_group);
    }
    nv_strings_free(&layout->groups);
    free(layout->marks.items);
    nv_strings_free(&layout->x_names);
    nv_strings_free(&layout->line_rates.names);
    nv_strings_free(&layout->collectives);
}
