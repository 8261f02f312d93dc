/* Finds a row of nccl-tests among the other output mixed into its line, and reads its columns. */
#include "study/measured/nccl_log_row.h"

#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    uint32_t size_bytes;
} datatypes[] = {{"float", 4}, {"half", 2},   {"bfloat16", 2}, {"double", 8}, {"int8", 1},   {"uint8", 1},
                 {"int32", 4}, {"uint32", 4}, {"int64", 8},    {"uint64", 8}, {"f8e4m3", 1}, {"f8e5m2", 1}};

static const char *const ops[] = {"sum", "prod", "max", "min", "avg", "mulsum", "none"};

uint32_t nv_nccl_datatype_bytes(const char *datatype)
{
    for (size_t i = 0; i < NV_COUNT(datatypes); i++)
        if (strcmp(datatype, datatypes[i].name) == 0)
            return datatypes[i].size_bytes;
    return 0;
}

static bool is_op(const char *word)
{
    for (size_t i = 0; i < NV_COUNT(ops); i++)
        if (strcmp(word, ops[i]) == 0)
            return true;
    return false;
}

bool nv_nccl_is_column_word(const char *word)
{
    return is_op(word) || nv_nccl_datatype_bytes(word) > 0;
}

static bool read_number(const char *word, double *number)
{
    const char *end = NULL;
    return nv_scan_number(word, number, &end) && *end == '\0' && isfinite(*number);
}

bool nv_nccl_is_figure(const char *word)
{
    double number = 0;
    return strcmp(word, "N/A") == 0 || read_number(word, &number);
}

/* A line that opens with "[0]" has that tag again after each column at which the test flushed. */
static void blank_bare_tags(char *line)
{
    char *tag = line + strspn(line, " ");
    size_t length = *tag == '[' ? strspn(tag + 1, "0123456789,") + 2 : 0;
    if (length <= 2 || tag[length - 1] != ']' || tag[length] == '<')
        return;
    for (char *at = tag + length; (at = memmem(at, strlen(at), tag, length)) != NULL; at += length)
        if (at[-1] != ' ')
            memset(at, ' ', length);
    memset(tag, ' ', length);
}

void nv_nccl_blank_tags(char *line)
{
    blank_bare_tags(line);
    char *opening = NULL;
    for (char *at = line; *at; at++) {
        if (*at == '[')
            opening = at;
        if (*at != ']' || !opening)
            continue;
        const char *end = nv_after(at, "]<stdout>:");
        if (end || (end = nv_after(at, "]<stderr>:")) != NULL)
            memset(opening, ' ', (size_t)(end - opening));
        opening = NULL;
    }
}

/* Cuts ":PID:TID" off a word, if it ends so. */
static bool cut_process_ids(char *word)
{
    char *end = word + strlen(word);
    for (int id = 0; id < 2; id++) {
        const char *id_end = end;
        while (end > word && isdigit((unsigned char)end[-1]))
            end--;
        if (end == id_end || end == word || *--end != ':')
            return false;
    }
    *end = '\0';
    return true;
}

/* The length of the column at the start of a word that runs on into a host's name. nccl-tests flushes only
 * after the column before a time, so this is a type, an operation, a root or an error count. */
static size_t glued_column_length(const char *word, const char *host)
{
    size_t length = strlen(word);
    if (*host && length >= strlen(host) && strcmp(word + length - strlen(host), host) == 0)
        return length - strlen(host);
    for (size_t i = 0; i < NV_COUNT(datatypes); i++)
        if (nv_after(word, datatypes[i].name))
            return strlen(datatypes[i].name);
    for (size_t i = 0; i < NV_COUNT(ops); i++)
        if (nv_after(word, ops[i]))
            return strlen(ops[i]);
    if (nv_after(word, "-1") || nv_after(word, "N/A"))
        return *word == '-' ? 2 : 3;
    if (length >= 5 && (nv_after(word + 1, "e-") || nv_after(word + 1, "e+")))
        return 5;
    return *word == '0' ? 1 : strspn(word, "0123456789");
}

/* "[0] NCCL INFO", or "[0] FILE:LINE NCCL WARN". A time of day alone would pass for HOST:PID:TID. */
static bool starts_message(const nv_line_words *words, uint32_t at)
{
    for (uint32_t i = at + 1; words->items[at][0] == '[' && i < NV_MIN(at + 4, words->count); i++)
        if (strcmp(words->items[i], "NCCL") == 0)
            return true;
    return false;
}

void nv_nccl_cut_message(nv_line_words *words, nv_text *host)
{
    for (uint32_t i = 0; i + 2 < words->count; i++) {
        char *word = words->items[i];
        if (!starts_message(words, i + 1) || !cut_process_ids(word))
            continue;
        const char *before = i > 0 ? words->items[i - 1] : "";
        size_t kept = 0;
        if (nv_nccl_is_figure(before) || nv_nccl_is_column_word(before)) {
            kept = glued_column_length(word, nv_text_get(host));
        } else {
            nv_text_free(host);
            nv_text_add(host, "%s", word);
        }
        word[kept] = '\0';
        words->count = i + (kept > 0);
        return;
    }
}

/* A launcher's prefix touches the size when that fills its column. */
static bool read_size(const char *word, uint64_t *size_bytes)
{
    const char *colon = strrchr(word, ':');
    return nv_word_count(colon ? colon + 1 : word, size_bytes);
}

uint32_t nv_nccl_find_row(const nv_line_words *words)
{
    for (uint32_t i = 2; i < words->count; i++)
        if (isdigit((unsigned char)words->items[i - 1][0]) && nv_nccl_datatype_bytes(words->items[i]) > 0)
            return i - 2;
    return NV_NONE;
}

/* Only the errors have no decimal point, which tells a root from a time. */
bool nv_nccl_is_half(char *const *words, uint32_t count)
{
    for (uint32_t i = 0; i < 4; i++)
        if (i >= count || !nv_nccl_is_figure(words[i]))
            return false;
    return !strchr(words[3], '.') || strchr(words[3], 'e');
}

/* Whether algbw is size / time, which catches a mangled digit. hypercube leaves out the rank's own part, as
 * did every test that splits its buffer until 2019. */
static bool is_consistent(const nv_nccl_row *row)
{
    const double rounding = 0.0051;
    double size_kb = (double)row->size_bytes / 1e3;
    double own_share = 0;
    if (row->size_bytes > 0 && row->root < 0 && row->algbw_gbs == row->busbw_gbs)
        own_share = (double)row->count * nv_nccl_datatype_bytes(row->datatype) / (double)row->size_bytes;
    if (row->time_us <= rounding || row->busbw_gbs < 0)
        return false;
    for (int layout = 0; layout < (own_share <= 0.5 ? 2 : 1); layout++) {
        double moved_kb = size_kb * (layout == 0 ? 1 : 1 - own_share);
        if (row->algbw_gbs >= 0.99 * moved_kb / (row->time_us + rounding) - rounding &&
            row->algbw_gbs <= 1.01 * moved_kb / (row->time_us - rounding) + rounding)
            return true;
    }
    return false;
}

/* The column counts them or, in old releases, holds the largest error, which rounding keeps far below 1. */
static bool shows_wrong_values(const char *word)
{
    double number = 0;
    return read_number(word, &number) && number >= 1;
}

bool nv_nccl_read_row(char *const *words, uint32_t count, nv_nccl_row *row)
{
    *row = (nv_nccl_row){.root = -1};
    if (count < 7 || !read_size(words[0], &row->size_bytes) || !nv_word_count(words[1], &row->count))
        return false;
    snprintf(row->datatype, sizeof row->datatype, "%s", words[2]);
    uint32_t at = 3;
    if (is_op(words[at]))
        snprintf(row->op, sizeof row->op, "%s", words[at++]);
    if (!nv_nccl_is_half(words + at, count - at)) {
        uint64_t root = 0;
        if (nv_word_count(words[at], &root) && root < NV_LOG_MAX_RANKS)
            row->root = (int32_t)root;
        else if (strcmp(words[at], "-1") != 0)
            return false;
        row->has_root_column = true;
        at++;
    }
    if (!nv_nccl_is_half(words + at, count - at) || !read_number(words[at], &row->time_us) ||
        !read_number(words[at + 1], &row->algbw_gbs) || !read_number(words[at + 2], &row->busbw_gbs))
        return false;
    row->checked = strcmp(words[at + 3], "N/A") != 0;
    row->has_in_place = nv_nccl_is_half(words + at + 4, count - at - 4);
    row->checked_in_place = row->has_in_place && strcmp(words[at + 7], "N/A") != 0;
    row->has_wrong_values =
        shows_wrong_values(words[at + 3]) || (row->has_in_place && shows_wrong_values(words[at + 7]));
    return is_consistent(row);
}
