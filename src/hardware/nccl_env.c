/* The table of the NCCL variables that are modelled, and the reading of their values. */
#include "hardware/nccl_env.h"

#include "base/text/suggest.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define PREFIX "NCCL_"

enum {
    MAX_CHANNELS = 1024, /* NCCL lowers a count that is above its own limit */
    MIN_CHUNK_BYTES = 4096,
    MAX_BUFFER_BYTES = 1 << 30,
};

static const char *const algorithms[] = {"Tree", "Ring",     "CollnetDirect", "CollnetChain",
                                         "NVLS", "NVLSTree", "PAT",           NULL};
static const char *const protocols[] = {"LL", "LL128", "Simple", NULL};
static const char *const functions[] = {"Broadcast",     "Reduce",    "AllGather",
                                        "ReduceScatter", "AllReduce", NULL};

typedef struct {
    const char *name;         /* after the prefix */
    int64_t min, max;         /* of a whole number; both 0 for any other kind of value */
    const char *const *items; /* of a list */
    const char *settings[2];  /* what 0 and 1 stand for, if a parameter says the same */
    const char *level;        /* the parameter that it sets, if its value is a distance */
} variable;

static const variable variables[] = {
    {"ALGO", .items = algorithms},
    {"PROTO", .items = protocols},
    {"NVLS_ENABLE", 0, 2, .settings = {"nccl.nvls=off"}},
    {"PXN_DISABLE", 0, 1, .settings = {NULL, "nccl.pxn=off"}},
    {"P2P_READ_ENABLE", 0, 1, .settings = {"nccl.reads=off", "nccl.reads=on"}},
    {"IB_ADAPTIVE_ROUTING", 0, 1, .settings = {"infiniband.routing=static", "infiniband.routing=adaptive"}},
    {"IB_DISABLE", 0, 1, .settings = {NULL, "nccl.transport=socket"}},
    {.name = "IB_HCA"},
    {"P2P_DISABLE", 0, 1, .settings = {NULL, "gpudirect.p2p=off"}},
    {"SHM_DISABLE", 0, 1, .settings = {NULL, "gpudirect.shm=off"}},
    {"P2P_LEVEL", .level = "gpudirect.p2p_level", .settings = {"gpudirect.p2p=off"}},
    {"NET_GDR_LEVEL", .level = "gpudirect.rdma_level", .settings = {"gpudirect.rdma=off"}},
    {.name = "TESTS_SPLIT"},
    {.name = "TESTS_SPLIT_MASK"},
    {.name = "TESTS_ALLTOALLV_SPREAD"},
    {"NET_GDR_C2C", .max = 1},
    {"PAT_ENABLE", .max = 2},
    {"COLLNET_ENABLE", .max = 1},
    {"MIN_NCHANNELS", .max = MAX_CHANNELS},
    {"MAX_NCHANNELS", .min = 1, .max = MAX_CHANNELS},
    {"MIN_CTAS", .max = MAX_CHANNELS},
    {"MAX_CTAS", .min = 1, .max = MAX_CHANNELS},
    {"NVLS_NCHANNELS", .min = 1, .max = MAX_CHANNELS},
    {"NCHANNELS_PER_NET_PEER", .min = 1, .max = MAX_CHANNELS},
    {"BUFFSIZE", .min = 8L * MIN_CHUNK_BYTES, .max = MAX_BUFFER_BYTES},
    {"P2P_NET_CHUNKSIZE", .min = MIN_CHUNK_BYTES, .max = MAX_BUFFER_BYTES},
    {"P2P_NVL_CHUNKSIZE", .min = MIN_CHUNK_BYTES, .max = MAX_BUFFER_BYTES},
    {"P2P_PCI_CHUNKSIZE", .min = MIN_CHUNK_BYTES, .max = MAX_BUFFER_BYTES},
    {"NVLS_CHUNKSIZE", .min = MIN_CHUNK_BYTES, .max = MAX_BUFFER_BYTES},
    {"NVLSTREE_MAX_CHUNKSIZE", .min = MIN_CHUNK_BYTES, .max = MAX_BUFFER_BYTES},
};

bool nv_env_is_variable(const char *text)
{
    return nv_after(text, PREFIX);
}

/* `text` is a variable's name, or an assignment to it. */
static const variable *find_variable(const char *text)
{
    const char *name = text + strlen(PREFIX);
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < NV_COUNT(variables); i++)
        if (strlen(variables[i].name) == length && strncmp(variables[i].name, name, length) == 0)
            return &variables[i];
    return NULL;
}

/* Whether `length` characters spell `name`, apart from letter case and underscores. */
static bool spells(const char *word, size_t length, const char *name)
{
    for (size_t i = 0; i < length; i++) {
        name += *name == '_';
        if (word[i] != '_' && tolower((unsigned char)word[i]) != tolower((unsigned char)*name++))
            return false;
    }
    return *name == '\0';
}

static bool check_word(const char *word, size_t length, const char *what, const char *const *names,
                       nv_error *error)
{
    for (const char *const *name = names; *name; name++)
        if (spells(word, length, *name))
            return true;
    char *unknown = nv_format("%.*s", (int)length, word);
    nv_fail_unknown(error, what, unknown, names);
    free(unknown);
    return false;
}

/* Reads "ring,tree;allreduce:^tree": a list for all collectives, which later entries replace for one each. A
 * list that begins with ^ names what is left out. */
static bool read_lists(const variable *row, const char *text, const char *collective, const char *item,
                       bool *allowed, nv_error *error)
{
    *allowed = true;
    for (const char *at = text; *at; at += *at == ';') {
        size_t length = strcspn(at, ":;");
        bool concerned = true;
        if (at[length] == ':') {
            if (!check_word(at, length, "collective", functions, error))
                return false;
            concerned = spells(at, length, collective);
            at += length + 1;
        } else if (at != text) {
            return nv_fail(error, NV_BAD_INPUT,
                           "each list but the first names a collective, as in allreduce:ring");
        }
        bool excludes = *at == '^';
        bool listed = false;
        for (at += excludes; *at && *at != ';'; at += length + (at[length] == ',')) {
            length = strcspn(at, ",;");
            if (!check_word(at, length, "name", row->items, error))
                return false;
            listed |= spells(at, length, item);
        }
        if (concerned)
            *allowed = listed != excludes;
    }
    return true;
}

/* NCCL's names for distances, or the numbers that came before them. The nearest turns the feature off. */
static bool read_level(const variable *row, const char *value, nv_strings *parameters, nv_error *error)
{
    static const char *const names[] = {"LOC", "PIX", "PXB", "PHB", "SYS", "NVL",
                                        "NVB", "C2C", "P2C", "PXN", NULL};
    static const char *const levels[] = {NULL, "pix", "pxb", "phb", "sys", "nvl", "nvl", "nvl", "pxb", "pxb"};
    uint32_t index = 0;
    if (isdigit((unsigned char)*value))
        index = (uint32_t)NV_MIN(strtoul(value, NULL, 0), 4);
    else if (!nv_parse_choice(value, "distance", names, &index, error))
        return false;
    NV_PUSH(*parameters,
            index == 0 ? nv_strdup(row->settings[0]) : nv_format("%s=%s", row->level, levels[index]));
    return true;
}

static bool check_value(const variable *row, const char *value, nv_strings *parameters, nv_error *error)
{
    if (row->items)
        return read_lists(row, value, "", "", &(bool){false}, error);
    if (row->level)
        return read_level(row, value, parameters, error);
    if (row->max == 0)
        return true;
    char *end = NULL;
    int64_t number = strtoll(value, &end, 0);
    if (*end || number < row->min || number > row->max)
        return nv_fail(error, NV_BAD_INPUT,
                       "NCCL reads a whole number here, with no unit; give one from %" PRId64 " to %" PRId64,
                       row->min, row->max);
    if (number >= 0 && number <= 1 && row->settings[number])
        nv_strings_add(parameters, row->settings[number]);
    return true;
}

/* Whether a setting from `first` on assigns to the variable that `assignment` does. */
static bool assigned_from(const nv_strings *settings, uint32_t first, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    while (first < settings->count && strncmp(settings->items[first], assignment, length) != 0)
        first++;
    return first < settings->count;
}

bool nv_env_read(nv_env *env, const nv_strings *settings, nv_strings *parameters, nv_strings *warnings,
                 nv_error *error)
{
    nv_text ignored = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && settings && i < settings->count; i++) {
        const char *setting = settings->items[i];
        size_t length = strcspn(setting, "=");
        if (!nv_env_is_variable(setting)) {
            nv_strings_add(parameters, setting);
        } else if (!setting[length]) {
            ok = nv_fail(error, NV_BAD_INPUT, "--env %.100s: write NAME=VALUE", setting);
        } else if (!setting[length + 1] || assigned_from(settings, i + 1, setting)) {
            continue; /* NCCL takes an empty variable for one that is not set */
        } else if (!find_variable(setting)) {
            nv_text_add(&ignored, "%s%.*s", ignored.length ? ", " : "", (int)NV_MIN(length, 60), setting);
        } else {
            ok = check_value(find_variable(setting), setting + length + 1, parameters, error) ||
                 nv_fail_in(error, "--env %.100s", setting);
            nv_strings_add(&env->assignments, setting);
        }
    }
    if (ignored.length)
        NV_PUSH(*warnings, nv_format("--env: not modelled, and so without effect: %s", ignored.chars));
    nv_text_free(&ignored);
    return ok;
}

void nv_env_free(nv_env *env)
{
    nv_strings_free(&env->assignments);
}

const char *nv_env_text(const nv_env *env, const char *name)
{
    const variable *row = find_variable(name);
    assert(row);
    for (uint32_t i = 0; i < env->assignments.count; i++)
        if (find_variable(env->assignments.items[i]) == row)
            return env->assignments.items[i] + strlen(name) + 1;
    return NULL;
}

int64_t nv_env_number(const nv_env *env, const char *name, int64_t by_default)
{
    const char *text = nv_env_text(env, name);
    return text ? strtoll(text, NULL, 0) : by_default;
}

bool nv_env_allows(const nv_env *env, const char *name, const char *collective, const char *item)
{
    const char *text = nv_env_text(env, name);
    bool allowed = true;
    if (text)
        read_lists(find_variable(name), text, collective, item, &allowed, &(nv_error){0});
    return allowed;
}
