/* Sorts NCCL's messages and variables into settings that repeat a run, and signs of a fault. */
#include "study/measured/nccl_facts.h"

#include "base/text/lines.h"
#include "hardware/nccl_env.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define FROM_ENVIRONMENT " set by environment to "

enum {
    UNUSED_NAMED = 24, /* more would only lengthen a warning */
    MAX_COUNT = 1024,  /* of NICs, hosts that list them, or channels */
};

void nv_facts_set(nv_nccl_facts *facts, char *setting)
{
    for (uint32_t i = 0; i < facts->settings.count; i++) {
        if (strncmp(facts->settings.items[i], setting, strcspn(setting, "=") + 1) == 0) {
            free(facts->settings.items[i]);
            facts->settings.items[i] = setting;
            return;
        }
    }
    NV_PUSH(facts->settings, setting);
}

const char *nv_facts_get(const nv_nccl_facts *facts, const char *name)
{
    for (uint32_t i = 0; i < facts->settings.count; i++)
        if (nv_after(facts->settings.items[i], name))
            return facts->settings.items[i] + strlen(name);
    return NULL;
}

bool nv_facts_is_tuning(const char *setting)
{
    return nv_env_is_variable(setting) && !nv_after(setting, "NCCL_TESTS_");
}

static void show(nv_nccl_facts *facts, nv_nccl_sign sign, uint32_t line)
{
    if (facts->lines[sign] == 0)
        facts->lines[sign] = line;
}

static void show_channels(nv_nccl_facts *facts, uint32_t line, unsigned long count)
{
    if (count == 0 || count > MAX_COUNT || (facts->channels > 0 && count >= facts->channels))
        return;
    facts->channels = (uint32_t)count;
    facts->lines[NV_SIGN_CHANNELS] = line;
}

/* The sign among the parameters that a variable stands for. */
static nv_nccl_sign sign_of(const nv_strings *parameters)
{
    static const char *const handicaps[NV_SIGN_COUNT] = {[NV_SIGN_NO_GDR] = "gpudirect.rdma=off",
                                                         [NV_SIGN_SHM] = "gpudirect.p2p=off",
                                                         [NV_SIGN_SOCKETS] = "nccl.transport=socket"};
    for (nv_nccl_sign sign = 0; sign < NV_SIGN_COUNT; sign++)
        if (handicaps[sign] && nv_strings_find(parameters, handicaps[sign]) != NV_NONE)
            return sign;
    return NV_SIGN_NONE;
}

/* One name of an algorithm or a protocol is no list: the table's reader takes it as forced. */
static bool is_read_elsewhere(const char *assignment)
{
    bool is_choice = nv_after(assignment, "NCCL_ALGO=") || nv_after(assignment, "NCCL_PROTO=");
    return (is_choice && !strpbrk(assignment, "^,;:")) || nv_after(assignment, "NCCL_DEBUG");
}

/* Takes over `assignment`. */
static void read_variable(nv_nccl_facts *facts, char *assignment, uint32_t line, nv_strings *unused)
{
    nv_env env = {0};
    nv_strings parameters = {0}, warnings = {0};
    bool valid = nv_env_read(&env, &(nv_strings){.items = &assignment, .count = 1}, &parameters, &warnings,
                             &(nv_error){0});
    const char *hca = nv_after(assignment, "NCCL_IB_HCA=");
    if (hca && *hca && strlen(hca) < sizeof facts->hca) {
        snprintf(facts->hca, sizeof facts->hca, "%s", hca);
        show(facts, NV_SIGN_HCA, line);
    } else if (sign_of(&parameters) != NV_SIGN_NONE) {
        show(facts, sign_of(&parameters), line);
    } else if (!is_read_elsewhere(assignment)) {
        if (valid && !hca && env.assignments.count > 0)
            nv_facts_set(facts, nv_strdup(assignment));
        else if (unused->count < UNUSED_NAMED)
            nv_strings_format_once(unused, "%.*s", valid ? (int)NV_MIN(strcspn(assignment, "="), 60) : 60,
                                   assignment);
    }
    nv_env_free(&env);
    nv_strings_free(&parameters);
    nv_strings_free(&warnings);
    free(assignment);
}

void nv_facts_read_command(nv_nccl_facts *facts, const char *command, uint32_t line, nv_strings *unused)
{
    for (const char *name = command, *end; (name = strstr(name, "NCCL_")) != NULL; name = end) {
        end = name + strspn(name, NAME_LETTERS);
        if (*end != '=' || (name > command && (isalnum((unsigned char)name[-1]) || name[-1] == '_')))
            continue;
        int name_length = (int)(end - name);
        bool quoted = end[1] == '"' || end[1] == '\'';
        const char *value = end + 1 + quoted;
        end = value + strcspn(value, quoted ? "\"'" : " \"'`");
        /* srun --export separates variables by commas, and a shell its commands by semicolons. */
        const char *next = memmem(value, (size_t)(end - value), ",NCCL_", strlen(",NCCL_"));
        end = next ? next : end - (end > value && end[-1] == ';');
        read_variable(facts, nv_format("%.*s=%.*s", name_length, name, (int)(end - value), value), line,
                      unused);
    }
}

void nv_facts_read_version(nv_nccl_facts *facts, const char *text)
{
    const char *dotted = strstr(text, "NCCL version 2."), *coded = strstr(text, "nccl-library=");
    char *end = NULL;
    unsigned long minor = dotted ? strtoul(dotted + strlen("NCCL version 2."), &end, 10) : 0;
    unsigned long code = coded ? strtoul(coded + strlen("nccl-library="), NULL, 10) : 0;
    if (dotted && *end == '.' && minor < 100)
        code = 20000 + 100 * minor + strtoul(end + 1, NULL, 10) % 100;
    if (code / 10000 == 2)
        nv_facts_set(facts, nv_format("nccl.version=2.%lu.%lu", code / 100 % 100, code % 100));
}

/* "Channel 00/0 : 0[0] -> 8[0] [receive] via NET/IB/0/GDRDMA". Some GPUs send without GPUDirect by design, so
 * only a receiver shows that it is off. */
static void read_connection(nv_nccl_facts *facts, const char *message, const char *via, uint32_t line)
{
    if (nv_after(via, "P2P/"))
        show(facts, NV_SIGN_P2P, line);
    else if (nv_after(via, "SHM") || nv_after(via, "direct shared memory"))
        show(facts, NV_SIGN_SHM, line);
    if (!nv_after(via, "NET/"))
        return;
    show(facts, NV_SIGN_NET, line);
    bool sockets = nv_after(via, "NET/Socket") != NULL;
    show(facts, sockets ? NV_SIGN_SOCKETS : NV_SIGN_RDMA, line);
    if (strstr(via, "/GDRDMA"))
        show(facts, NV_SIGN_GDR, line);
    else if (!sockets && strstr(message, "[receive]"))
        show(facts, NV_SIGN_NO_GDR, line);
}

/* "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1+mlx5_2:1/IB [RO]; OOB eth0" */
static void read_nics(nv_nccl_facts *facts, const char *host, const char *text, uint32_t line)
{
    nv_strings names = {0};
    for (; *text && *text != ';' && names.count < MAX_COUNT; text++) {
        const char *name = *text == '+' ? text + 1 : NULL;
        if (*text == '[' && isdigit((unsigned char)text[1]))
            name = nv_after(text + 1 + strspn(text + 1, "0123456789"), "]");
        if (name)
            NV_PUSH(names, nv_format("%.*s", (int)NV_MIN(strcspn(name, ":+ ;"), 60), name));
    }
    uint32_t i = 0;
    while (i < facts->nic_lists.count && strcmp(facts->nic_lists.items[i].host, host) != 0)
        i++;
    bool is_new = i == facts->nic_lists.count;
    if (names.count == 0 ||
        (is_new ? i == MAX_COUNT : names.count >= facts->nic_lists.items[i].names.count)) {
        nv_strings_free(&names);
        return;
    }
    if (is_new)
        NV_PUSH(facts->nic_lists, (nv_nic_list){.host = nv_strdup(host)});
    nv_nic_list *list = &facts->nic_lists.items[i];
    nv_strings_free(&list->names);
    list->names = names;
    list->line = line;
}

const nv_nic_list *nv_facts_most_nics(const nv_nccl_facts *facts)
{
    const nv_nic_list *most = NULL;
    for (uint32_t i = 0; i < facts->nic_lists.count; i++)
        if (!most || facts->nic_lists.items[i].names.count > most->names.count)
            most = &facts->nic_lists.items[i];
    return most;
}

static void read_network(nv_nccl_facts *facts, const char *message, uint32_t line)
{
    static const char *const transports[][2] = {{"Selected provider is efa", "efa"},
                                                {"Selected provider is cxi", "slingshot"},
                                                {"Using network FasTrak", "tcpxo"}};
    for (size_t i = 0; i < NV_COUNT(transports); i++)
        if (strcasestr(message, transports[i][0]))
            nv_facts_set(facts, nv_format("nccl.transport=%s", transports[i][1]));
    const char *network = nv_after(message, "Using network ");
    if (network)
        show(facts, nv_after(network, "Socket") ? NV_SIGN_SOCKETS : NV_SIGN_RDMA, line);
}

void nv_facts_read_message(nv_nccl_facts *facts, const char *host, const char *message, uint32_t line,
                           nv_strings *unused)
{
    size_t name_length = strspn(message, NAME_LETTERS);
    const char *value = nv_after(message + name_length, FROM_ENVIRONMENT), *via = strstr(message, " via ");
    if (value && nv_env_is_variable(message)) {
        size_t length = strlen(value);
        while (length > 0 && strchr(". ", value[length - 1]))
            length--;
        read_variable(facts, nv_format("%.*s=%.*s", (int)name_length, message, (int)length, value), line,
                      unused);
    } else if (via) {
        read_connection(facts, message, via + strlen(" via "), line);
    } else if (nv_after(message, "NVLS multicast support is not available")) {
        show(facts, NV_SIGN_NO_NVLS, line);
    } else if (strstr(message, " coll channels")) {
        show_channels(facts, line, strtoul(message, NULL, 10));
    } else if (nv_after(message, "NET/IB : Using")) {
        read_nics(facts, host, message, line);
    } else {
        read_network(facts, message, line);
    }
}

/* NCCL also warns of much that it gets over, even of a "Cuda failure", so only fatal warnings are here. */
bool nv_line_shows_failure(const char *line)
{
    static const char *const signs[] = {"Test NCCL failure",
                                        "Test CUDA failure",
                                        "Test failure",
                                        "Test timeout",
                                        "uncorrectable NVLink error",
                                        "uncorrectable ECC error",
                                        "Got completion from peer",
                                        "Got completion with error",
                                        "Segmentation fault",
                                        "exited on signal"};
    for (size_t i = 0; i < NV_COUNT(signs); i++)
        if (strstr(line, signs[i]))
            return true;
    return strstr(line, "Out of bounds values") && strstr(line, "FAILED");
}

nv_nccl_facts nv_facts_copy(const nv_nccl_facts *facts)
{
    nv_nccl_facts copy = *facts;
    copy.settings = (nv_strings){0};
    nv_strings_add_all(&copy.settings, &facts->settings);
    memset(&copy.nic_lists, 0, sizeof copy.nic_lists);
    for (uint32_t i = 0; i < facts->nic_lists.count; i++) {
        const nv_nic_list *list = &facts->nic_lists.items[i];
        NV_PUSH(copy.nic_lists, (nv_nic_list){nv_strdup(list->host), .line = list->line});
        nv_strings_add_all(&copy.nic_lists.items[i].names, &list->names);
    }
    return copy;
}

void nv_facts_free(nv_nccl_facts *facts)
{
    nv_strings_free(&facts->settings);
    for (uint32_t i = 0; i < facts->nic_lists.count; i++) {
        free(facts->nic_lists.items[i].host);
        nv_strings_free(&facts->nic_lists.items[i].names);
    }
    free(facts->nic_lists.items);
}
