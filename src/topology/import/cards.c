/* The GPUs that import can recognise. Their rates and latencies are those of the model that each names. */
#include "topology/import/host.h"

#include "hardware/catalog.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_NAME_BYTES = 48 /* what follows a name on its line is not part of it */
};

/* Of cards that a file cannot tell apart, the commonest comes first. */
static const nv_card known_cards[] = {
    /* name, model, PCIe generation, C2C, sm, PCI device ids, boards; the catalogue gives the last two */
    {"p100", "p100", 3, false, 60, {0x15f9}, {"dgx1_p100"}, 0, 0},
    {"p100_pcie", "p100_pcie", 3, false, 60, {0x15f7, 0x15f8}, {NULL}, 0, 0},
    {"v100", "v100", 3, false, 70, {0x1db1, 0x1db5, 0x1db8}, {"dgx1_v100", "dgx2"}, 0, 0},
    {"v100_pcie", "v100_pcie", 3, false, 70, {0x1db4, 0x1db6, 0x1df6}, {NULL}, 0, 0},
    {"t4", "t4", 3, false, 75, {0x1eb8}, {NULL}, 0, 0},
    {"rtx2080ti", "rtx2080ti", 3, false, 75, {0x1e04, 0x1e07}, {NULL}, 0, 0},
    {"a100", "a100", 4, false, 80, {0x20b0, 0x20b2}, {"dgx_a100"}, 0, 0},
    {"a100_pcie", "a100_pcie", 4, false, 80, {0x20b5, 0x20f1}, {NULL}, 0, 0},
    {"a800", "a800", 4, false, 80, {0x20bd, 0x20f3}, {"dgx_a100"}, 0, 0},
    {"a800_pcie", "a800_pcie", 4, false, 80, {0x20f5}, {NULL}, 0, 0},
    {"a30", "a30", 4, false, 80, {0x20b7}, {NULL}, 0, 0},
    {"a10", "a10", 4, false, 86, {0x2236}, {NULL}, 0, 0},
    {"a10g", "a10", 4, false, 86, {0x2237}, {NULL}, 0, 0},
    {"a40", "a40", 4, false, 86, {0x2235}, {NULL}, 0, 0},
    {"a6000", "a40", 4, false, 86, {0x2230}, {NULL}, 0, 0},
    {"a5000", "a5000", 4, false, 86, {0x2231}, {NULL}, 0, 0},
    {"rtx3090", "rtx3090", 4, false, 86, {0x2204}, {NULL}, 0, 0},
    {"l4", "l4", 4, false, 89, {0x27b8}, {NULL}, 0, 0},
    {"l40s", "l40s", 4, false, 89, {0x26b9}, {NULL}, 0, 0},
    {"l40", "l40s", 4, false, 89, {0x26b5}, {NULL}, 0, 0},
    {"l20", "l20", 4, false, 89, {0x26ba}, {NULL}, 0, 0},
    {"rtx6000ada", "rtx6000ada", 4, false, 89, {0x26b1}, {NULL}, 0, 0},
    {"rtx4090", "rtx4090", 4, false, 89, {0x2684, 0x2685}, {NULL}, 0, 0},
    {"h100", "h100", 5, false, 90, {0x2330}, {"dgx_h100"}, 0, 0},
    {"h100_pcie", "h100_pcie", 5, false, 90, {0x2331}, {NULL}, 0, 0},
    {"h100_nvl", "h100_nvl", 5, false, 90, {0x2321}, {NULL}, 0, 0},
    {"h800", "h800", 5, false, 90, {0x2324}, {"dgx_h100"}, 0, 0},
    {"h800_pcie", "h800_pcie", 5, false, 90, {0x2322}, {NULL}, 0, 0},
    {"h200", "h200", 5, false, 90, {0x2335}, {"dgx_h100"}, 0, 0},
    {"h200_nvl", "h200_nvl", 5, false, 90, {0x233b}, {NULL}, 0, 0},
    {"h20", "h20", 5, false, 90, {0x2329}, {"dgx_h100"}, 0, 0},
    {"gh200", "gh200", 5, true, 90, {0x2342}, {"gh200_quad"}, 0, 0},
    {"b200", "b200", 5, false, 100, {0x2901}, {"dgx_b200"}, 0, 0},
    {"gb200", "gb200", 5, true, 100, {0x2941}, {"gb200_nvl72"}, 0, 0},
    {"b300", "b300", 6, false, 103, {0x3182}, {"dgx_b200"}, 0, 0},
    {"gb300", "gb300", 6, true, 103, {0x31c2}, {"gb200_nvl72"}, 0, 0},
    {"rtxpro6000", "rtxpro6000", 5, false, 120, {0x2bb1, 0x2bb4, 0x2bb5}, {NULL}, 0, 0},
    {"rtx5090", "rtx5090", 5, false, 120, {0x2b85, 0x2b87}, {NULL}, 0, 0},
};

static uint32_t figure_of(const nv_json *model, const char *name)
{
    const nv_json *value = nv_json_get(nv_preset_figure(model, name), "value");
    return value ? (uint32_t)value->number : 0;
}

bool nv_host_load_cards(nv_host *host, nv_error *error)
{
    nv_catalog *catalog = nv_catalog_load(error);
    for (size_t i = 0; catalog && i < NV_COUNT(known_cards); i++) {
        nv_card card = known_cards[i];
        const nv_json *model = nv_catalog_preset(catalog, "gpu", card.model, error);
        if (!model)
            break;
        card.nvlink_generation = figure_of(model, "nvlink_generation");
        card.nvlinks = figure_of(model, "ports");
        NV_PUSH(host->cards, card);
    }
    nv_catalog_free(catalog);
    return host->cards.count == NV_COUNT(known_cards);
}

/* Whether whole words of `name` in a row spell `word`, in any letter case: "RTX PRO 6000" spells rtxpro6000.
 */
static bool spells(const char *name, const char *word, size_t length)
{
    for (size_t start = 0; name[start] && name[start] != '|' && start < MAX_NAME_BYTES; start++) {
        if (!isalnum((unsigned char)name[start]) || (start > 0 && isalnum((unsigned char)name[start - 1])))
            continue;
        size_t matched = 0, at = start;
        for (; matched < length &&
               (tolower((unsigned char)name[at]) == word[matched] || (name[at] && strchr(" -_", name[at])));
             at++)
            matched += isalnum((unsigned char)name[at]) != 0;
        if (matched == length && !isalnum((unsigned char)name[at]))
            return true;
    }
    return false;
}

/* The words of a card's name may come in any order, and people leave out "RTX". */
static bool is_named(const char *card, const char *name)
{
    for (const char *end = card; *end; card = end + 1) {
        end = strchrnul(card, '_');
        size_t length = (size_t)(end - card), brand = strncmp(card, "rtx", 3) == 0 ? 3 : 0;
        if (!spells(name, card, length) && !spells(name, card + brand, length - brand))
            return false;
    }
    return true;
}

const nv_card *nv_host_card_named(const nv_host *host, const char *name)
{
    const nv_card *best = NULL;
    for (const nv_card *card = host->cards.items; card < host->cards.items + host->cards.count; card++)
        if (is_named(card->name, name) && (!best || strlen(card->name) > strlen(best->name)))
            best = card;
    return best;
}

bool nv_host_set_card(nv_host *host, const char *name, nv_error *error)
{
    host->card = nv_host_card_named(host, name);
    if (host->card)
        return true;
    nv_text names = {0};
    for (size_t i = 0; i < host->cards.count; i++)
        nv_text_add(&names, "%s%s", i > 0 ? ", " : "", host->cards.items[i].name);
    nv_fail(error, NV_BAD_INPUT,
            "--gpu: unknown GPU '%.40s'; name the one whose links are most like its own: %s", name,
            names.chars);
    nv_text_free(&names);
    return false;
}

bool nv_host_choose_card(nv_host *host, bool (*fits)(const nv_card *card, const void *self), const void *self,
                         const char *clue, nv_error *error)
{
    const nv_card *first = NULL;
    bool alike = true;
    nv_text names = {0};
    for (const nv_card *card = host->cards.items; card < host->cards.items + host->cards.count; card++) {
        if (!fits(card, self))
            continue;
        nv_text_add(&names, "%s%s", first ? ", " : "", card->name);
        first = first ? first : card;
        alike &= card->nvlink_generation == first->nvlink_generation && card->nvlinks == first->nvlinks &&
                 card->pcie_generation == first->pcie_generation;
    }
    if (first && alike) {
        host->card = first;
        NV_ASSUME(host, "The GPUs are %s, going by %s; --gpu overrides that.", first->name, clue);
    } else if (first) {
        nv_fail(error, NV_BAD_INPUT,
                "%s: the file does not name the GPU, and %s fits several; add --gpu with one of %s",
                host->name, clue, names.chars);
    } else {
        nv_fail(error, NV_BAD_INPUT,
                "%s: the file does not name the GPU, and %s fits no healthy machine that nvsim knows; add "
                "--gpu, such as --gpu h100",
                host->name, clue);
    }
    nv_text_free(&names);
    return first && alike;
}
