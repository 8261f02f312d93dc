/* Reads an nccl-tests log line by line, gathering rows into tables with what is said around them. */
#include "study/measured/nccl_log.h"

#include "base/intern.h"
#include "base/limits.h"
#include "base/text/file.h"
#include "study/measured/nccl_log_json.h"
#include "study/measured/nccl_log_row.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_ROW_WORDS = 16
};

typedef struct {
    nv_nccl_log *log;
    nv_lines lines;
    nv_indices json_lines; /* by line, if they were printed from JSON: the file's own */
    uint32_t line;         /* of the file */
    nv_line_words words;
    nv_text message_host;

    /* The table being gathered: first what is said ahead of it, then its rows. */
    nv_nccl_table table;
    nv_interner hosts, groups;
    nv_nccl_facts facts;
    nv_nccl_facts exported; /* which hold for all later tables */
    nv_indices visible_devices;
    bool algo_forced, proto_forced;
    bool has_stated_failure; /* in words, which say more than a row's count of wrong values */

    /* A row stays open while the rest of it may follow on later lines. */
    nv_strings open_row;
    uint32_t open_line;
    uint32_t prefix_words;
} reader;

#define SET_TEXT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static void forget_devices(reader *in)
{
    nv_nccl_table *table = &in->table;
    table->listed_ranks = table->stated_ranks = table->host_count = table->group_count = 0;
    table->gpu_name[0] = table->other_gpu_name[0] = '\0';
    table->first_host = in->log->hosts.count;
    nv_interner_free(&in->hosts);
    nv_interner_free(&in->groups);
}

static void close_table(reader *in)
{
    if (in->table.row_count > 0) {
        NV_PUSH(in->log->tables, in->table);
        NV_PUSH(in->log->facts, in->facts);
    } else {
        nv_facts_free(&in->facts);
    }
    in->facts = nv_facts_copy(&in->exported);
    in->table = (nv_nccl_table){.facts = in->log->facts.count};
    forget_devices(in);
    in->visible_devices.count = 0;
    in->algo_forced = in->proto_forced = false;
}

/* With -d all or -o all, one printed table holds several runs. */
static void add_row(reader *in, const nv_nccl_row *row)
{
    nv_nccl_log *log = in->log;
    if (in->table.row_count > 0) {
        const nv_nccl_row *last = &log->rows.items[log->rows.count - 1];
        if (strcmp(last->datatype, row->datatype) != 0 || strcmp(last->op, row->op) != 0 ||
            last->root != row->root) {
            NV_PUSH(log->tables, in->table);
            in->table.row_count = 0;
        }
    }
    if (in->table.row_count++ == 0)
        in->table.first_row = log->rows.count;
    NV_PUSH(log->rows, *row);
}

static void note_failure(reader *in, uint32_t line, const char *text, bool is_stated)
{
    in->table.has_failed = true;
    if (in->has_stated_failure || (in->log->failure && !is_stated))
        return;
    in->has_stated_failure = is_stated;
    free(in->log->failure);
    in->log->failure = nv_format("%s:%u shows that a test %s: \"%.240s\"", in->log->name, line,
                                 is_stated ? "failed" : "found wrong values", text + strspn(text, " "));
}

static void close_row(reader *in)
{
    if (in->open_row.count == 0)
        return;
    nv_nccl_row row;
    if (nv_nccl_read_row(in->open_row.items, in->open_row.count, &row)) {
        row.line = in->open_line;
        add_row(in, &row);
        if (row.has_wrong_values) {
            char *text = nv_strings_join(&in->open_row, " ");
            note_failure(in, row.line, text, false);
            free(text);
        }
    } else {
        NV_PUSH(in->log->unread_lines, in->open_line);
    }
    nv_strings_free(&in->open_row);
    in->open_row = (nv_strings){0};
}

/* Called on a line that comes ahead of a table. */
static void begin_table(reader *in)
{
    close_row(in);
    if (in->table.row_count > 0)
        close_table(in);
}

static void extend_row(reader *in, uint32_t first_word)
{
    for (uint32_t i = first_word; i < in->words.count && in->open_row.count < MAX_ROW_WORDS; i++)
        nv_strings_add(&in->open_row, in->words.items[i]);
    nv_nccl_row row;
    if (nv_nccl_read_row(in->open_row.items, in->open_row.count, &row) && row.has_in_place)
        close_row(in);
}

static uint32_t count_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    unsigned long count = found ? strtoul(found + strlen(label), NULL, 10) : 0;
    return count <= NV_LOG_MAX_RANKS ? (uint32_t)count : 0;
}

/* Copies the name that follows `label`, if the text has one. */
static bool name_after(const char *text, const char *label, char name[24])
{
    const char *found = strstr(text, label);
    if (!found)
        return false;
    found += strlen(label);
    found += *found == '"' || *found == '\'';
    snprintf(name, 24, "%.*s", (int)strcspn(found, " \"'"), found);
    return true;
}

static void note_choice(char choice[24], const char *name)
{
    if (!*choice)
        snprintf(choice, 24, "%s", name);
    else if (strcmp(choice, name) != 0)
        snprintf(choice, 24, "auto");
}

static void read_message(reader *in, const char *message)
{
    nv_nccl_table *table = &in->table;
    char name[24];
    nv_facts_read_message(&in->facts, nv_text_get(&in->message_host), message, in->line,
                          &in->log->unused_variables);
    in->algo_forced |= name_after(message, "NCCL_ALGO set by environment to ", table->algo);
    in->proto_forced |= name_after(message, "NCCL_PROTO set by environment to ", table->proto);
    if (strstr(message, "Init COMPLETE") && table->listed_ranks == 0 && count_after(message, " nranks ") > 0)
        table->stated_ranks = count_after(message, " nranks ");
    if (!strstr(message, " Bytes -> Algo "))
        return;
    SET_TEXT(table->logged_test, "%.*s", (int)strcspn(message, ":"), message);
    /* Older releases log numbers instead of names. */
    if (!in->algo_forced && name_after(message, " Algo ", name) && isalpha((unsigned char)*name))
        note_choice(table->algo, name);
    if (!in->proto_forced && name_after(message, " proto ", name) && isalpha((unsigned char)*name))
        note_choice(table->proto, name);
}

static uint32_t find_word(const nv_line_words *words, const char *word)
{
    for (uint32_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return i;
    return NV_NONE;
}

static const char *word_after(const nv_line_words *words, const char *word)
{
    uint32_t at = find_word(words, word);
    return at != NV_NONE && at + 1 < words->count ? words->items[at + 1] : "";
}

static uint32_t host_number(reader *in, const char *name)
{
    uint32_t host = nv_intern(&in->hosts, name, strlen(name));
    if (host == in->table.host_count) {
        in->table.host_count++;
        nv_strings_add(&in->log->hosts, name);
    }
    return host;
}

static void read_gpu_name(reader *in)
{
    nv_nccl_table *table = &in->table;
    char name[sizeof table->gpu_name] = "";
    for (uint32_t i = find_word(&in->words, "device") + 3; i < in->words.count; i++) {
        size_t length = strlen(name);
        snprintf(name + length, sizeof name - length, "%s%s", length ? " " : "", in->words.items[i]);
    }
    if (table->listed_ranks == 0)
        SET_TEXT(table->gpu_name, "%s", name);
    else if (!nv_after(table->gpu_name, name) && !nv_after(name, table->gpu_name))
        SET_TEXT(table->other_gpu_name, "%s", name);
}

/* "#  Rank  0 Group  0 Pid 1424 on node00 device  0 [0000:41:00] NVIDIA H100 80GB HBM3" */
static bool read_rank(reader *in)
{
    uint64_t rank = 0, device = 0;
    if (!nv_word_count(word_after(&in->words, "Rank"), &rank) || rank >= NV_LOG_MAX_RANKS ||
        !nv_word_count(word_after(&in->words, "device"), &device) || device >= NV_LOG_MAX_RANKS)
        return false;
    begin_table(in);
    nv_nccl_table *table = &in->table;
    table->repeats_rank_0 |= rank == 0 && table->listed_ranks > 0;
    table->stated_ranks = NV_MAX(table->listed_ranks > 0 ? table->stated_ranks : 0, (uint32_t)rank + 1);
    if (rank != table->listed_ranks)
        return true;
    read_gpu_name(in);
    if (table->listed_ranks++ == 0)
        table->first_rank = in->log->ranks.count;
    const char *group_name = word_after(&in->words, "Group");
    uint32_t group = nv_intern(&in->groups, group_name, strlen(group_name));
    table->group_count = in->groups.ends.count;
    if (device < in->visible_devices.count)
        device = in->visible_devices.items[device];
    NV_PUSH(in->log->ranks,
            (nv_nccl_rank){host_number(in, word_after(&in->words, "on")), (uint32_t)device, group});
    return true;
}

static void read_visible_devices(reader *in, const char *list)
{
    in->visible_devices.count = 0;
    for (list += *list == '"'; isdigit((unsigned char)*list); list += *list == ',') {
        NV_PUSH(in->visible_devices, count_after(list, ""));
        list += strspn(list, "0123456789");
    }
}

/* A word of a command line, of a script's own heading, or of "Collective test starting". */
static void read_command_word(reader *in, const char *word)
{
    const char *test = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;
    const char *test_end = strstr(test, "_perf");
    const char *devices = nv_after(word, "CUDA_VISIBLE_DEVICES=");
    const char *variable = nv_after(word, "NCCL_") ? nv_after(word, "NCCL_") : word;
    bool names_test = test_end && (strcmp(test_end, "_perf") == 0 || strcmp(test_end, "_perf_mpi") == 0);
    if (!names_test && !devices && !nv_after(variable, "ALGO=") && !nv_after(variable, "PROTO="))
        return;
    begin_table(in);
    if (names_test)
        SET_TEXT(in->table.test, "%.*s", (int)(test_end - test), test);
    if (devices)
        read_visible_devices(in, devices);
    in->algo_forced |= name_after(variable, "ALGO=", in->table.algo);
    in->proto_forced |= name_after(variable, "PROTO=", in->table.proto);
}

/* A script's "export", and the "# env" of nvsim's own tables, last to the end of the file. */
static void read_variables(reader *in, const char *line)
{
    const char *name = strstr(line, "NCCL_");
    if (!name || !strchr(name, '='))
        return;
    begin_table(in);
    nv_facts_read_command(&in->facts, line, in->line, &in->log->unused_variables);
    if (strstr(line, "export NCCL_") || nv_after(line, "# env NCCL_"))
        nv_facts_read_command(&in->exported, line, in->line, &in->log->unused_variables);
}

static void read_registration(reader *in)
{
    const char *value = word_after(&in->words, *word_after(&in->words, "-R") ? "-R" : "--local_register");
    if (*in->table.test && in->table.row_count == 0 && (strcmp(value, "1") == 0 || strcmp(value, "2") == 0))
        in->table.registration = count_after(value, "");
}

static bool has_words(const reader *in, const char *word, const char *next)
{
    return strcmp(word_after(&in->words, word), next) == 0;
}

/* False if the line is none of those that nccl-tests prints around its rows. */
static bool read_heading(reader *in)
{
    uint64_t gpus = 0;
    if (has_words(in, "size", "count")) {
        begin_table(in);
        in->table.has_header = true;
        in->table.has_op_column = find_word(&in->words, "redop") != NV_NONE;
    } else if (nv_word_count(word_after(&in->words, "nGpus"), &gpus)) {
        /* A run that died ahead of its rows leaves a device list that is not this run's. */
        begin_table(in);
        forget_devices(in);
        in->table.has_failed = false;
        in->table.graph_launches = count_after(word_after(&in->words, "graph:"), "");
        in->table.gpus_per_thread = (uint32_t)NV_MIN(gpus, NV_LOG_MAX_RANKS);
    } else if (has_words(in, "GPUs,", "not")) { /* nvsim's own table, in place of a long device list */
        in->table.stated_ranks = in->table.gpus_per_thread;
    } else if (has_words(in, "bounds", "values")) {
        close_row(in);
        in->table.found_wrong_values = find_word(&in->words, "FAILED") != NV_NONE;
    } else if (has_words(in, "bus", "bandwidth") || has_words(in, "test", "concluded:")) {
        close_row(in);
        close_table(in);
    } else {
        return read_rank(in);
    }
    return true;
}

static uint32_t count_figures(const nv_line_words *words, uint32_t first)
{
    uint32_t figures = 0;
    for (uint32_t i = first; i < words->count; i++)
        figures += nv_nccl_is_figure(words->items[i]);
    return figures;
}

/* Other programs print lines of numbers too. A row that is damaged still has a word of the first columns, or
 * is cut short after the size that comes next, or is only a half. */
static bool looks_like_a_row(const reader *in)
{
    const nv_line_words *words = &in->words;
    uint32_t figures = count_figures(words, 0);
    if (figures == 0 || find_word(words, "#") != NV_NONE)
        return false;
    bool in_table = in->table.has_header || in->table.row_count > 0;
    for (uint32_t i = 0; figures >= (in_table ? 3 : 7) && 2 * figures >= words->count && i < words->count;
         i++)
        if (nv_nccl_is_column_word(words->items[i]))
            return true;
    if (!in_table || in->prefix_words >= words->count)
        return false;
    char *const *own = words->items + in->prefix_words;
    uint32_t count = words->count - in->prefix_words;
    uint64_t size_bytes = 0, elements = 0;
    if (!nv_word_count(own[0], &size_bytes))
        return count % 4 == 0 && count_figures(words, in->prefix_words) == count &&
               nv_nccl_is_half(own, count);
    bool is_next =
        in->table.row_count == 0 || size_bytes >= in->log->rows.items[in->log->rows.count - 1].size_bytes;
    bool has_count = count > 1 && nv_word_count(own[1], &elements) && elements <= size_bytes;
    return is_next && (count == 1 || (has_count && (count <= 3 || figures >= 10)));
}

static void read_line(reader *in)
{
    char *line = in->lines.line;
    in->line = in->lines.number <= in->json_lines.count ? in->json_lines.items[in->lines.number - 1]
                                                        : in->lines.number;
    nv_nccl_blank_tags(line);
    if (nv_link_readings_read(&in->log->readings, line, in->line))
        return;
    if (nv_line_shows_failure(line))
        note_failure(in, in->line, line, true);
    /* A message is read once its host is known, and the line is in pieces by then. */
    const char *info = strstr(line, " NCCL INFO ");
    char *message = info ? nv_strdup(info + strlen(" NCCL INFO ")) : NULL;
    if (!info && !strstr(line, " NCCL WARN "))
        read_variables(in, line);
    nv_facts_read_version(&in->facts, line);
    nv_split_words(line, " ", &in->words);
    nv_nccl_cut_message(&in->words, &in->message_host);
    if (message)
        read_message(in, message);
    free(message);

    uint32_t first = nv_nccl_find_row(&in->words);
    if (first != NV_NONE) {
        close_row(in);
        in->open_line = in->line;
        in->prefix_words = first;
        extend_row(in, first);
    } else if (in->open_row.count > 0 && in->words.count > in->prefix_words &&
               count_figures(&in->words, in->prefix_words) == in->words.count - in->prefix_words) {
        extend_row(in, in->prefix_words);
    } else if (!read_heading(in)) {
        for (uint32_t i = 0; i < in->words.count; i++)
            read_command_word(in, in->words.items[i]);
        read_registration(in);
        if (looks_like_a_row(in)) {
            close_row(in);
            NV_PUSH(in->log->unread_lines, in->line);
        }
    }
}

static bool check_rows(const nv_nccl_log *log, uint32_t line_count, bool has_json, nv_error *error)
{
    if (line_count > NV_MAX_LOG_LINES)
        return nv_fail(error, NV_BAD_INPUT, "%s: more than %d lines; split the file", log->name,
                       NV_MAX_LOG_LINES);
    if (log->rows.count + log->unread_lines.count > NV_MAX_ROWS)
        return nv_fail(error, NV_BAD_INPUT, "%s: more than %d rows; split the file", log->name, NV_MAX_ROWS);
    if (log->rows.count > 0 || (log->readings.links.count > 0 && log->unread_lines.count == 0))
        return true;
    if (log->unread_lines.count > 0)
        return nv_fail(
            error, NV_BAD_INPUT,
            "%s:%u: no row can be read, of %u from this line on; a row holds size, count, type, then "
            "a time in us, algbw, busbw and #wrong, with decimal points",
            log->name, log->unread_lines.items[0], log->unread_lines.count);
    if (log->failure)
        return nv_fail(error, NV_BAD_INPUT, "%s; it has no row of results to compare", log->failure);
    if (has_json)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: it holds the JSON of nccl-tests behind other text; remove that text", log->name);
    return nv_fail(error, NV_BAD_INPUT,
                   "%s: no row of nccl-tests results (size, count, type, time, algbw, busbw); give the saved "
                   "output of a test such as all_reduce_perf",
                   log->name);
}

/* Takes over `text`, which is NULL if it could not be had. */
static nv_nccl_log *parse_text(char *text, const char *name, nv_error *error)
{
    if (!text)
        return NULL;
    nv_nccl_log *log = NV_NEW(nv_nccl_log, 1);
    log->name = nv_strdup(name);
    reader in = {.log = log, .lines.next = text};
    nv_text printed = {0};
    bool is_json = nv_nccl_isolate_json(text);
    bool has_json = !is_json && strstr(text, "\"out_of_place\"");
    bool ok = !is_json || nv_nccl_json_to_text(text, name, &printed, &in.json_lines, error);
    if (is_json)
        in.lines.next = nv_text_get(&printed);
    while (log->rows.count + log->unread_lines.count <= NV_MAX_ROWS && in.lines.number <= NV_MAX_LOG_LINES &&
           nv_lines_next(&in.lines))
        read_line(&in);
    close_row(&in);
    close_table(&in);
    nv_link_readings_finish(&log->readings);
    nv_facts_free(&in.facts);
    nv_facts_free(&in.exported);
    nv_text_free(&printed);
    free(in.json_lines.items);
    free(in.words.items);
    free(in.visible_devices.items);
    nv_text_free(&in.message_host);
    free(text);
    if (ok && check_rows(log, in.lines.number, has_json, error))
        return log;
    nv_nccl_log_free(log);
    return NULL;
}

nv_nccl_log *nv_nccl_log_read(const char *path, nv_error *error)
{
    return parse_text(nv_read_text(path, error), nv_file_name(path), error);
}

nv_nccl_log *nv_nccl_log_parse(const void *bytes, size_t count, const char *name, nv_error *error)
{
    return parse_text(nv_decode_text(bytes, count, name, error), name, error);
}

void nv_nccl_log_free(nv_nccl_log *log)
{
    if (!log)
        return;
    free(log->name);
    free(log->failure);
    free(log->tables.items);
    free(log->rows.items);
    free(log->ranks.items);
    nv_strings_free(&log->hosts);
    for (uint32_t i = 0; i < log->facts.count; i++)
        nv_facts_free(&log->facts.items[i]);
    free(log->facts.items);
    nv_strings_free(&log->unused_variables);
    nv_link_readings_free(&log->readings);
    free(log->unread_lines.items);
    free(log);
}
