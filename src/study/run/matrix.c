/* Reads the weights of an uneven All-to-All from JSON or from lines of numbers. */
#include "study/run/matrix.h"

#include "base/json/json.h"
#include "base/text/file.h"
#include "base/units.h"

#include <string.h>

#define MAX_WEIGHT 1e18

typedef struct {
    uint32_t rank_count;
    uint32_t row_count;
    NV_ARRAY(double) weights;
} matrix;

static bool add_weight(matrix *read, const char *text, nv_error *error)
{
    double weight = 0;
    if (!nv_parse_number(text, &weight, error))
        return false;
    if (weight < 0 || weight > MAX_WEIGHT)
        return nv_fail(error, NV_BAD_INPUT, "the weight %g is out of range; use 0 to %g", weight, MAX_WEIGHT);
    NV_PUSH(read->weights, weight);
    return true;
}

static bool end_row(matrix *read, nv_error *error)
{
    uint32_t width = read->weights.count - read->row_count * read->rank_count;
    if (width != read->rank_count)
        return nv_fail(error, NV_BAD_INPUT,
                       "this row has %u weights, but the run has %u ranks; give one for each receiver", width,
                       read->rank_count);
    read->row_count++;
    return true;
}

static bool read_json_rows(const nv_json *rows, matrix *read, nv_error *error)
{
    if (!rows || !nv_json_expect(rows, NV_JSON_ARRAY, error))
        return false;
    for (const nv_json *row = nv_json_first(rows); row; row = nv_json_next(row)) {
        if (!nv_json_expect(row, NV_JSON_ARRAY, error))
            return false;
        for (const nv_json *weight = nv_json_first(row); weight; weight = nv_json_next(weight))
            if (!add_weight(read, weight->text, error))
                return nv_json_fail_in(weight, error);
        if (!end_row(read, error))
            return nv_json_fail_in(row, error);
    }
    return true;
}

static bool read_json(const char *text, const char *name, matrix *read, nv_error *error)
{
    static const char *const keys[] = {"format", "version", "weights", NULL};
    nv_json *root = nv_json_parse(text, name, error);
    bool ok = root != NULL;
    if (ok && root->type == NV_JSON_OBJECT)
        ok = nv_json_check_format(root, "nvsim-matrix", 1, error) && nv_json_check_keys(root, keys, error) &&
             read_json_rows(nv_json_need(root, "weights", error), read, error);
    else if (ok)
        ok = read_json_rows(root, read, error);
    nv_json_free(root);
    return ok;
}

/* With semicolons or tabs between the fields, a comma is left in its number, where it is refused. */
static bool read_line(char *line, matrix *read, nv_error *error)
{
    line[strcspn(line, "#")] = '\0';
    const char *separators = strpbrk(line, ";\t") ? ";\t \"" : ", \"";
    if (!line[strspn(line, ",; \t")])
        return true;
    if (strstr(line, ",,") || strstr(line, ";;"))
        return nv_fail(error, NV_BAD_INPUT, "a field is empty; write 0 where nothing is sent");
    for (char *rest = line; rest;) {
        const char *field = strsep(&rest, separators);
        if (*field && !add_weight(read, field, error))
            return false;
    }
    return end_row(read, error);
}

static bool read_lines(const char *text, const char *name, matrix *read, nv_error *error)
{
    char *copy = nv_strdup(text);
    char *rest = copy;
    bool ok = true;
    for (uint32_t line = 1; ok && rest; line++)
        ok = read_line(strsep(&rest, "\n"), read, error) || nv_fail_in(error, "%s:%u", name, line);
    free(copy);
    return ok;
}

static bool check_whole(const matrix *read, const char *name, nv_error *error)
{
    if (read->row_count != read->rank_count)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: it has %u rows, but the run has %u ranks; give one for each sender", name,
                       read->row_count, read->rank_count);
    for (uint32_t i = 0; i < read->weights.count; i++)
        if (read->weights.items[i] > 0)
            return true;
    return nv_fail(error, NV_BAD_INPUT, "%s: every weight is 0, so nothing would be sent", name);
}

static double *parse_matrix(const char *text, const char *name, uint32_t rank_count, nv_error *error)
{
    matrix read = {.rank_count = rank_count};
    char first = text[strspn(text, " \t\n")];
    bool is_json = first == '[' || first == '{';
    if ((is_json ? read_json : read_lines)(text, name, &read, error) && check_whole(&read, name, error))
        return read.weights.items;
    free(read.weights.items);
    return NULL;
}

double *nv_matrix_read(const char *path, uint32_t rank_count, nv_error *error)
{
    char *text = nv_read_text(path, error);
    double *weights = text ? parse_matrix(text, nv_file_name(path), rank_count, error) : NULL;
    free(text);
    return weights;
}
