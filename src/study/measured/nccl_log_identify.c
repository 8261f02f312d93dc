/* Works out a table's collective and rank count. Its columns and arithmetic narrow down the candidates, and
 * names only choose among those, since a name can belong to another run in the same file. */
#include "study/measured/nccl_log_row.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef uint32_t collective_set;
#define ONLY(kind) (UINT32_C(1) << (kind))
#define ALL_COLLECTIVES (ONLY(NV_COLLECTIVE_COUNT) - 1)

typedef struct {
    const nv_nccl_log *log;
    const nv_nccl_table *table;
    const nv_nccl_row *largest;
    uint32_t parts;        /* into which the size is split: 1, or the rank count; 0 if every size is 0 */
    uint32_t stated_ranks; /* of one group; 0 if unsaid */
    double min_bus_factor, max_bus_factor; /* busbw / algbw, given the rounding of both */
} evidence;

static evidence gather_evidence(const nv_nccl_log *log, const nv_nccl_table *table)
{
    const double rounding = 0.00501;
    const nv_nccl_row *rows = log->rows.items + table->first_row;
    evidence seen = {.log = log, .table = table, .largest = rows, .max_bus_factor = INFINITY};
    for (const nv_nccl_row *row = rows; row < rows + table->row_count; row++) {
        if (row->size_bytes > seen.largest->size_bytes)
            seen.largest = row;
        /* From 1000 up, some releases print fewer decimals. */
        double slack = fmax(row->algbw_gbs, row->busbw_gbs) < 1000 ? rounding : 10 * rounding;
        seen.min_bus_factor = fmax(seen.min_bus_factor, (row->busbw_gbs - slack) / (row->algbw_gbs + slack));
        if (row->algbw_gbs > slack)
            seen.max_bus_factor =
                fmin(seen.max_bus_factor, (row->busbw_gbs + slack) / (row->algbw_gbs - slack));
    }
    if (seen.largest->count > 0) {
        /* The uneven parts of alltoallv add up to a little less than the count's multiple. */
        double part_bytes = (double)seen.largest->count * nv_nccl_datatype_bytes(seen.largest->datatype);
        seen.parts = (uint32_t)fmin(round((double)seen.largest->size_bytes / part_bytes), NV_LOG_MAX_RANKS);
    }
    seen.stated_ranks = table->stated_ranks / NV_MAX(table->group_count, 1);
    return seen;
}

static bool bus_factor_fits(const evidence *seen, double factor)
{
    return factor >= seen->min_bus_factor && factor <= seen->max_bus_factor;
}

/* The collectives whose tables have the columns that were seen. */
static collective_set possible_collectives(const evidence *seen)
{
    const nv_nccl_row *row = seen->largest;
    collective_set set = ALL_COLLECTIVES, split = 0, rooted = 0, reducing = 0;
    for (uint32_t kind = 0; kind < NV_COLLECTIVE_COUNT; kind++) {
        split |= nv_collectives[kind].split ? ONLY(kind) : 0;
        rooted |= nv_collectives[kind].rooted ? ONLY(kind) : 0;
        reducing |= nv_collectives[kind].reduces ? ONLY(kind) : 0;
    }
    if (seen->parts > 0)
        set &= seen->parts > 1 ? split : ~split;
    set &= row->root >= 0 ? rooted : ~rooted;
    /* sendrecv prints "sum" though it adds nothing. */
    bool has_op = *row->op && strcmp(row->op, "none") != 0;
    set &= (has_op ? reducing : ~reducing) | ONLY(NV_SENDRECV) | ONLY(NV_P2P);
    if (seen->parts == 1 && !bus_factor_fits(seen, 1))
        set &= ONLY(NV_ALL_REDUCE);
    return bus_factor_fits(seen, 1) ? set : set & ~ONLY(NV_HYPERCUBE);
}

/* What the details of nccl-tests' output say between collectives with the same arithmetic. */
static collective_set likely_collectives(const evidence *seen)
{
    const nv_nccl_row *row = seen->largest;
    collective_set never_in_place = ONLY(NV_ALLTOALL) | ONLY(NV_ALLTOALLV) | ONLY(NV_SENDRECV);
    collective_set set = ~ONLY(NV_P2P);
    bool is_even = row->size_bytes == row->count * seen->parts * nv_nccl_datatype_bytes(row->datatype);
    set &= is_even ? ~ONLY(NV_ALLTOALLV) : ~ONLY(NV_ALLTOALL);
    if (seen->parts > 1 && row->has_root_column && !bus_factor_fits(seen, 1 - 1.0 / seen->parts))
        set &= ONLY(NV_HYPERCUBE);
    else
        set &= ~ONLY(NV_HYPERCUBE);
    if (row->checked && row->has_in_place)
        set &= row->checked_in_place ? ~never_in_place : never_in_place;
    if (seen->table->has_header && !row->has_root_column && !*row->op)
        set &= seen->table->has_op_column ? ~ONLY(NV_ALL_GATHER) : ~ONLY(NV_ALLTOALL);
    if (seen->stated_ranks > 2 && seen->parts == 1 && seen->max_bus_factor < 4.0 / 3)
        set &= ~ONLY(NV_ALL_REDUCE);
    return set;
}

static char *letters_of(const char *text)
{
    char *letters = NV_NEW(char, strlen(text) + 1);
    for (size_t length = 0; *text; text++)
        if (isalnum((unsigned char)*text))
            letters[length++] = (char)tolower((unsigned char)*text);
    return letters;
}

/* Of `among`, the collective with the longest name that `text` holds, however it is spelled:
 * "AllReduce_8gpu.log". */
static collective_set named_in(const char *text, collective_set among)
{
    char *letters = letters_of(text);
    collective_set set = 0;
    size_t longest = 0;
    for (uint32_t kind = 0; kind < NV_COLLECTIVE_COUNT; kind++) {
        char *name = letters_of(nv_collective_names[kind]);
        if ((among & ONLY(kind)) && strstr(letters, name) && strlen(name) > longest) {
            longest = strlen(name);
            set = ONLY(kind);
        }
        free(name);
    }
    free(letters);
    return set;
}

static bool narrow(collective_set *set, collective_set to)
{
    bool changed = (*set & to) != 0 && (*set & to) != *set;
    if (changed)
        *set &= to;
    return changed;
}

static nv_collective_kind first_of(collective_set set)
{
    return (nv_collective_kind)__builtin_ctz(set);
}

static bool fail_among(collective_set set, const char *format, nv_error *error)
{
    nv_text names = {0};
    for (; set; set &= set - 1)
        nv_text_add(&names, "%s%s", names.length ? " or " : "", nv_collective_names[first_of(set)]);
    nv_fail(error, NV_BAD_INPUT, "these rows are those of %s%s", nv_text_get(&names), format);
    nv_text_free(&names);
    return false;
}

static void add_note(const evidence *seen, nv_strings *notes, char *note)
{
    nv_strings_format_once(notes, "%s: %s", seen->log->name, note);
    free(note);
}

/* The columns contradict each other. With n ranks, a split buffer has busbw / algbw = (n - 1) / n. */
static bool fail_on_columns(const evidence *seen, nv_error *error)
{
    const nv_nccl_row *row = seen->largest;
    double ranks = round(1 / (1 - seen->min_bus_factor));
    if (seen->parts == 1 && ranks >= 2 && ranks <= NV_LOG_MAX_RANKS && bus_factor_fits(seen, 1 - 1 / ranks))
        return nv_fail(error, NV_BAD_INPUT,
                       "the count column is wrong: busbw / algbw shows a buffer split among %.0f ranks, so "
                       "%" PRIu64 " bytes on line %u are %" PRIu64 " elements a rank, not %" PRIu64
                       "; give the log as the test printed it",
                       ranks, row->size_bytes, row->line,
                       row->size_bytes / (uint64_t)ranks / nv_nccl_datatype_bytes(row->datatype), row->count);
    return nv_fail(error, NV_BAD_INPUT,
                   "no test prints this count, operation, root and busbw together; give the log as the test "
                   "printed it");
}

static bool identify_collective(const evidence *seen, nv_nccl_run *run, nv_strings *notes, nv_error *error)
{
    const nv_nccl_table *table = seen->table;
    collective_set set = possible_collectives(seen);
    collective_set named = named_in(table->test, ALL_COLLECTIVES);
    if (set == 0)
        return fail_on_columns(seen, error);
    if (*table->test && !named && run->collective == NV_COLLECTIVE_COUNT)
        return nv_fail(error, NV_BAD_INPUT, "these rows are of %s, which nvsim does not simulate",
                       table->test);
    if (named == ONLY(NV_ALLTOALLV) && seen->parts == 0 && seen->largest->size_bytes > 0)
        return nv_fail(
            error, NV_BAD_INPUT,
            "this alltoallv took its traffic from a file, which the log does not hold; simulate it "
            "with nvsim run --collective alltoall --matrix FILE");
    narrow(&set, named);
    narrow(&set, named_in(table->logged_test, ALL_COLLECTIVES));
    if (run->collective != NV_COLLECTIVE_COUNT)
        return (set & ONLY(run->collective)) != 0 ||
               fail_among(set & ~ONLY(NV_P2P) ? set & ~ONLY(NV_P2P) : set, ", not of the --collective given",
                          error);

    narrow(&set, likely_collectives(seen));
    const char *file_name = strrchr(seen->log->name, '/');
    if (narrow(&set, named_in(file_name ? file_name : seen->log->name, set)))
        add_note(seen, notes,
                 nv_format("took %s from the file's name; --collective overrides it",
                           nv_collective_names[first_of(set)]));
    if (set == (ONLY(NV_ALL_REDUCE) | ONLY(NV_SENDRECV)) && narrow(&set, ONLY(NV_ALL_REDUCE)))
        add_note(seen, notes,
                 nv_format("assumed all_reduce, though sendrecv prints the same; --collective overrides it"));
    if ((set & (set - 1)) != 0)
        return fail_among(set, ", and nothing says which; add --collective", error);
    run->collective = first_of(set);
    return true;
}

typedef struct {
    uint32_t min, max;
} range;

/* The rank counts that the rows' arithmetic allows. */
static range possible_ranks(const evidence *seen, nv_collective_kind collective)
{
    if (seen->parts > 1)
        return (range){seen->parts, seen->parts};
    if (collective != NV_ALL_REDUCE)
        return (range){1, NV_LOG_MAX_RANKS};
    /* busbw / algbw = 2 (n - 1) / n, so n = 2 / (2 - factor). */
    const double widest = 2.0 / NV_LOG_MAX_RANKS;
    return (range){(uint32_t)ceil(2 / fmax(2 - seen->min_bus_factor, widest)),
                   (uint32_t)floor(2 / fmax(2 - seen->max_bus_factor, widest))};
}

static bool within(range ranks, uint32_t count)
{
    return count >= ranks.min && count <= ranks.max;
}

static bool identify_ranks(const evidence *seen, uint32_t machine_gpus, nv_nccl_run *run, nv_strings *notes,
                           nv_error *error)
{
    range ranks = possible_ranks(seen, run->collective);
    if (ranks.min > ranks.max)
        return nv_fail(error, NV_BAD_INPUT,
                       "busbw / algbw fits no one number of ranks, as if several runs were mixed; keep each "
                       "run's heading or \"Avg bus bandwidth\" line");
    if (within(ranks, seen->stated_ranks))
        ranks = (range){seen->stated_ranks, seen->stated_ranks};
    if (run->rank_count > 0 && !within(ranks, run->rank_count))
        return nv_fail(error, NV_BAD_INPUT, "these rows ran on %s%u ranks, not on the %u GPUs asked for",
                       ranks.min < ranks.max ? "at least " : "", ranks.min, run->rank_count);
    if (run->rank_count > 0)
        return true;
    if (ranks.min == ranks.max) {
        run->rank_count = ranks.min;
        return true;
    }
    if (ranks.max >= NV_LOG_MAX_RANKS - 1 || !within(ranks, machine_gpus))
        return nv_fail(error, NV_BAD_INPUT,
                       "the log has no list of devices, and these rows of %s do not show the number of "
                       "ranks; add -g N",
                       nv_collective_names[run->collective]);
    run->rank_count = machine_gpus;
    add_note(seen, notes,
             nv_format("assumed all %u GPUs, as the rows fit %u to %u ranks; -g overrides it", machine_gpus,
                       ranks.min, ranks.max));
    return true;
}

static bool check_several_ranks(const evidence *seen, nv_error *error)
{
    if (seen->max_bus_factor >= 0.4 &&
        (seen->stated_ranks != 1 || seen->parts > 1 || seen->min_bus_factor > 1))
        return true;
    return nv_fail(error, NV_BAD_INPUT, "this test ran on one rank, so nothing crossed a link; %s",
                   seen->table->repeats_rank_0
                       ? "each process was rank 0 on its own, so build nccl-tests with MPI=1 and run it again"
                       : "run it on two GPUs or more");
}

bool nv_nccl_identify(const nv_nccl_log *log, const nv_nccl_table *table, uint32_t machine_gpus,
                      nv_nccl_run *run, nv_strings *notes, nv_error *error)
{
    evidence seen = gather_evidence(log, table);
    return (check_several_ranks(&seen, error) && identify_collective(&seen, run, notes, error) &&
            identify_ranks(&seen, machine_gpus, run, notes, error)) ||
           nv_fail_in(error, "%s:%u", log->name, log->rows.items[table->first_row].line);
}
