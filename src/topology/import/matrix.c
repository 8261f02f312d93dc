/* Parses the matrix of `nvidia-smi topo -m`. Rows are recognised by their cells, because pasting can glue the
 * header's words together or lose it. */
#include "topology/import/matrix.h"

#include "base/limits.h"
#include "base/text/lines.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    nv_smi_matrix *matrix;
    nv_lines lines;
    nv_line_words words;
    uint32_t rows;
    uint32_t header_gpus;
} reader;

static bool read_cell(const char *word, nv_matrix_cell *cell)
{
    static const char *const reaches[] = {"X", "PIX", "PXB", "PHB", "NODE", "SYS"};
    uint64_t nvlinks = 0;
    if (nv_after(word, "NV") && nv_word_count(word + 2, &nvlinks) && nvlinks > 0 &&
        nvlinks <= NV_IMPORT_MAX_NVLINKS) {
        *cell = (nv_matrix_cell){NV_SMI_UNKNOWN, (uint32_t)nvlinks};
        return true;
    }
    for (size_t distance = 0; distance < NV_COUNT(reaches); distance++) {
        /* Drivers before 2018 say SOC for SYS. */
        if (strcmp(strcmp(word, "SOC") == 0 ? "SYS" : word, reaches[distance]) == 0) {
            *cell = (nv_matrix_cell){(nv_smi_distance)distance, 0};
            return true;
        }
    }
    return false;
}

static bool is_numbered(const char *word, const char *prefix, uint64_t *number)
{
    return nv_after(word, prefix) && nv_word_count(word + strlen(prefix), number);
}

static uint32_t count_gpu_labels(const char *line)
{
    uint32_t count = 0;
    for (const char *at = strstr(line, "GPU"); at; at = strstr(at + 1, "GPU"))
        count += isdigit((unsigned char)at[3]) != 0;
    return count;
}

/* `nvidia-smi` and `nvidia-smi -L` are often pasted along, and name the card. */
static void look_for_card(nv_smi_matrix *matrix, const char *line)
{
    const char *name = strstr(line, "NVIDIA ");
    if (!*matrix->gpu_name && (name || (name = strstr(line, "Tesla ")) != NULL) &&
        strpbrk(name, "0123456789"))
        snprintf(matrix->gpu_name, sizeof matrix->gpu_name, "%s", name);
}

/* "NIC0: ibp33s0" */
static void read_nic_legend(reader *in)
{
    for (uint32_t i = 0; i + 1 < in->words.count; i++) {
        const char *nic = nv_after(in->words.items[i], "NIC");
        char *end = NULL;
        unsigned long number = nic ? strtoul(nic, &end, 10) : 0;
        if (nic && end > nic && strcmp(end, ":") == 0 && number < in->matrix->size - in->matrix->gpu_count) {
            nv_matrix_device *device = &in->matrix->devices[in->matrix->gpu_count + number];
            snprintf(device->label, sizeof device->label, "%s", in->words.items[i + 1]);
        }
    }
}

static bool begin_matrix(reader *in, uint32_t size, nv_error *error)
{
    nv_smi_matrix *matrix = in->matrix;
    if (size > NV_MAX_IMPORT_COLUMNS)
        return nv_fail(error, NV_BAD_INPUT, "%u columns; the limit is %d", size, NV_MAX_IMPORT_COLUMNS);
    matrix->size = size;
    matrix->devices = NV_NEW(nv_matrix_device, NV_MAX_IMPORT_COLUMNS);
    matrix->cells = NV_NEW(nv_matrix_cell, (size_t)NV_MAX_IMPORT_COLUMNS * NV_MAX_IMPORT_COLUMNS);
    for (size_t i = 0; i < (size_t)NV_MAX_IMPORT_COLUMNS * NV_MAX_IMPORT_COLUMNS; i++)
        matrix->cells[i].distance = NV_SMI_UNKNOWN;
    return true;
}

/* `words` are the row's label, its `cell_count` cells and whatever follows them. */
static bool read_row(reader *in, char **words, uint32_t cell_count, uint32_t word_count, nv_error *error)
{
    nv_smi_matrix *matrix = in->matrix;
    const char *after = cell_count + 1 < word_count ? words[cell_count + 1] : "";
    uint32_t row = in->rows++;
    if (isalpha((unsigned char)*after) && strcmp(after, "N/A") != 0)
        return nv_fail(
            error, NV_BAD_INPUT,
            "'%.20s' in the row of %.20s is none of X, NV#, PIX, PXB, PHB, NODE and SYS; paste the "
            "output of `nvidia-smi topo -m` as it is",
            after, words[0]);
    if (row == 0 && !begin_matrix(in, cell_count, error))
        return false;
    if (cell_count != matrix->size || row >= matrix->size)
        return nv_fail(
            error, NV_BAD_INPUT,
            "row %u (%.20s) has %u cells, and the first has %u; if the terminal cut or wrapped the "
            "lines, save them with `nvidia-smi topo -m > FILE`",
            row + 1, words[0], cell_count, matrix->size);
    uint64_t number = 0;
    bool is_gpu = is_numbered(words[0], "GPU", &number);
    if (strcmp(words[1 + row], "X") != 0 || (is_gpu && matrix->gpu_count != row))
        return nv_fail(error, NV_BAD_INPUT,
                       "%.20s is row %u but its X is not in column %u; a row above it is missing or repeated",
                       words[0], row + 1, row + 1);
    matrix->gpu_count += is_gpu;

    nv_matrix_device *device = &matrix->devices[row];
    device->line = in->lines.number;
    snprintf(device->label, sizeof device->label, "%s", words[0]);
    snprintf(device->cpu_affinity, sizeof device->cpu_affinity, "%s",
             isdigit((unsigned char)*after) ? after : "");
    for (uint32_t column = 0; column < matrix->size; column++) {
        nv_matrix_cell cell = {0}, *mirror = nv_smi_cell(matrix, column, row);
        read_cell(words[1 + column], &cell);
        if (column != row && cell.distance == NV_SMI_SELF)
            return nv_fail(error, NV_BAD_INPUT, "the row of %.20s has two cells marked X", words[0]);
        if (column < row && (cell.distance != mirror->distance || cell.nvlinks != mirror->nvlinks))
            return nv_fail(error, NV_BAD_INPUT,
                           "%.20s says %s of %s, whose own row (line %u) says otherwise; the matrix must be "
                           "symmetric",
                           words[0], words[1 + column], matrix->devices[column].label,
                           matrix->devices[column].line);
        *nv_smi_cell(matrix, row, column) = *mirror = cell;
    }
    return true;
}

/* A paste may lose the NICs' columns and keep their rows, which then begin with a cell for each GPU. */
static bool read_row_without_column(reader *in, char **words, uint32_t cell_count, nv_error *error)
{
    nv_smi_matrix *matrix = in->matrix;
    if (cell_count < matrix->gpu_count || matrix->size == NV_MAX_IMPORT_COLUMNS)
        return nv_fail(error, NV_BAD_INPUT,
                       "%.20s has no column, and %s; paste the output of `nvidia-smi topo -m` as it is",
                       words[0],
                       cell_count < matrix->gpu_count ? "its row lacks a cell for some GPU"
                                                      : "the matrix is at its limit");
    uint32_t row = in->rows++;
    matrix->size++;
    matrix->devices[row].line = in->lines.number;
    snprintf(matrix->devices[row].label, sizeof matrix->devices[row].label, "%s", words[0]);
    for (uint32_t column = 0; column < NV_MIN(cell_count, row); column++) {
        nv_matrix_cell cell = {0};
        read_cell(words[1 + column], &cell);
        if (cell.distance == NV_SMI_SELF || cell.nvlinks > 0)
            return nv_fail(error, NV_BAD_INPUT,
                           "%.20s has no column, and %s in its row; a row is repeated, or the lines were cut",
                           words[0], words[1 + column]);
        *nv_smi_cell(matrix, row, column) = *nv_smi_cell(matrix, column, row) = cell;
    }
    return true;
}

/* The cells of `nvidia-smi topo -p2p`, a matrix of the same shape. */
static bool is_p2p_status(const char *word)
{
    static const char *const statuses[] = {"OK", "CNS", "GNS", "TNS", "NS", "U", "DR"};
    for (size_t i = 0; i < NV_COUNT(statuses); i++)
        if (strcmp(word, statuses[i]) == 0)
            return true;
    return false;
}

static bool read_line(reader *in, nv_error *error)
{
    look_for_card(in->matrix, in->lines.line);
    in->matrix->has_link_rates |= strstr(in->lines.line, "Link ") && strstr(in->lines.line, " GB/s");
    uint32_t gpu_labels = count_gpu_labels(in->lines.line);
    nv_split_words(in->lines.line, " |*`", &in->words);
    char **words = in->words.items;
    uint32_t count = in->words.count, first = 0;
    nv_matrix_cell cell;
    while (first < count && !read_cell(words[first], &cell))
        first++;
    uint32_t end = first;
    while (end < count && read_cell(words[end], &cell))
        end++;
    if (first == count && in->rows == 0 && gpu_labels > 1)
        in->header_gpus = gpu_labels;
    if (in->matrix->has_more)
        return true;
    read_nic_legend(in);
    if (first == 0 || first == count || is_p2p_status(words[first - 1]) ||
        (end < count && is_p2p_status(words[end])))
        return true;

    uint64_t number = 0;
    bool is_gpu = is_numbered(words[first - 1], "GPU", &number);
    bool is_nic = is_numbered(words[first - 1], "NIC", &number) || nv_after(words[first - 1], "mlx");
    if (is_nic && in->rows > 0 && in->rows == in->matrix->size)
        return read_row_without_column(in, words + first - 1, end - first, error) ||
               nv_fail_in(error, "%s:%u", in->name, in->lines.number);
    if (!is_gpu && (in->rows == 0 || end - first < 2 || in->rows == in->matrix->size))
        return true;
    in->matrix->has_more = is_gpu && number == 0 && in->rows > 0 && in->rows >= in->header_gpus;
    return in->matrix->has_more || read_row(in, words + first - 1, end - first, count - first + 1, error) ||
           nv_fail_in(error, "%s:%u", in->name, in->lines.number);
}

/* The rows of NICs may be left out, since the GPUs' rows say nearly all that they do. */
static bool check_whole(const reader *in, nv_error *error)
{
    const nv_smi_matrix *matrix = in->matrix;
    if (in->rows == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: found neither the rows of `nvidia-smi topo -m` (GPU0  X  NV18 ...) nor NCCL's "
                       "topology XML (<system>)",
                       in->name);
    uint32_t gpu_count = NV_MAX(matrix->gpu_count, in->header_gpus);
    for (uint32_t row = 0; row < matrix->size; row++)
        for (uint32_t column = gpu_count; column < matrix->size; column++)
            if (nv_smi_cell(matrix, row, column)->nvlinks > 0)
                gpu_count = column + 1;
    if (gpu_count > matrix->gpu_count)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s:%u: the matrix has columns for %u GPUs and rows for %u; paste all of it", in->name,
                       matrix->devices[in->rows - 1].line, gpu_count, matrix->gpu_count);
    if (gpu_count > NV_MAX_IMPORT_GPUS)
        return nv_fail(error, NV_BAD_INPUT, "%s: %u GPUs in one host; the limit is %d", in->name, gpu_count,
                       NV_MAX_IMPORT_GPUS);
    return true;
}

bool nv_smi_matrix_parse(const char *text, const char *name, nv_smi_matrix *matrix, nv_error *error)
{
    *matrix = (nv_smi_matrix){0};
    reader in = {.name = name, .matrix = matrix, .lines.next = text};
    bool ok = true;
    while (ok && nv_lines_next(&in.lines))
        ok = read_line(&in, error);
    free(in.words.items);
    for (uint32_t row = in.rows; ok && row < matrix->size; row++)
        if (!*matrix->devices[row].label)
            snprintf(matrix->devices[row].label, sizeof matrix->devices[row].label, "NIC%u",
                     row - matrix->gpu_count);
    return ok && check_whole(&in, error);
}
