/* The GPUs that import can recognise. Their rates and latencies are those of the model that each names. */
#include "topology/import/host.h"

#include "hardware/catalog.h"

#include <ctype.h>
#include <string.h>

/* Of cards that a file cannot tell apart, the commonest comes first. */
static const nv_card known_cards[] = {
    /* name, model, PCIe generation, C2C, sm, PCI device ids, boards; the catalogue gives the last two */
    {"p100", "p100", 3, false, 60, {0x15f9}, {"dgx1_p100"}, 0, 0},
    {"p100_pcie", "p100_pcie", 3, false, 60, {0x15f7, 0x15f8}, {NULL}, 0, 0},
    {"v100", "v100", 3, false, 70, {0x1db1, 0x1db5, 0x1db8}, {"dgx1_v100", "dgx2"}, 0, 0},
    {"v100_pcie", "v100_pcie", 3, false, 70, {0x1db4, 0x1db6, 0x1df6}, {NULL}, 0, 0},
    {"t4", "t4", 3, false, 75, {0x1eb8}, {NULL}, 0, 0},
    {"a100", "a100", 4, false, 80, {0x20b0, 0x20b2}, {"dgx_a100"}, 0, 0},
    {"a100_pcie", "a100_pcie", 4, false, 80, {0x20b5, 0x20f1}, {NULL}, 0, 0},
    {"a800", "a800", 4, false, 80, {0x20bd, 0x20f3}, {"dgx_a100"}, 0, 0},
    {"a800_pcie", "a800", 4, false, 80, {0x20f5}, {NULL}, 0, 0},
    {"a30", "a30", 4, false, 80, {0x20b7}, {NULL}, 0, 0},
    {"a10", "a10", 4, false, 86, {0x2236}, {NULL}, 0, 0},
    {"a10g", "a10", 4, false, 86, {0x2237}, {NULL}, 0, 0},
    {"a40", "a40", 4, false, 86, {0x2235}, {NULL}, 0, 0},
    {"a6000", "a40", 4, false, 86, {0x2230}, {NULL}, 0, 0},
    {"rtx3090", "rtx3090", 4, false, 86, {0x2204}, {NULL}, 0, 0},
    {"l4", "l4", 4, false, 89, {0x27b8}, {NULL}, 0, 0},
    {"l40s", "l40s", 4, false, 89, {0x26b9}, {NULL}, 0, 0},
    {"l40", "l40s", 4, false, 89, {0x26b5}, {NULL}, 0, 0},
    {"rtx4090", "rtx4090", 4, false, 89, {0x2684}, {NULL}, 0, 0},
    {"h100", "h100", 5, false, 90, {0x2330}, {"dgx_h100"}, 0, 0},
    {"h100_pcie", "h100_pcie", 5, false, 90, {0x2331}, {NULL}, 0, 0},
    {"h100_nvl", "h100_pcie", 5, false, 90, {0x2321}, {NULL}, 0, 0},
    {"h800", "h800", 5, false, 90, {0x2324}, {"dgx_h100"}, 0, 0},
    {"h800_pcie", "h800", 5, false, 90, {0x2322}, {NULL}, 0, 0},
    {"h200", "h200", 5, false, 90, {0x2335}, {"dgx_h100"}, 0, 0},
    {"h200_nvl", "h200", 5, false, 90, {0x233b}, {NULL}, 0, 0},
    {"h20", "h20", 5, false, 90, {0x2329}, {"dgx_h100"}, 0, 0},
    {"gh200", "gh200", 5, true, 90, {0x2342}, {"gh200_quad"}, 0, 0},
    {"b200", "b200", 5, false, 100, {0x2901}, {"dgx_b200"}, 0, 0},
    {"gb200", "gb200", 5, true, 100, {0x2941}, {"gb200_nvl72"}, 0, 0},
    {"b300", "b300", 6, false, 103, {0x3182}, {"dgx_b200"}, 0, 0},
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

static bool ends_in_rtx(const nv_text *words)
{
    return words->length >= 3 && strcmp(words->chars + words->length - 3, "rtx") == 0;
}

/* Lower case, with an underscore around each word. "RTX 4090" is one word. */
static void add_words(nv_text *words, const char *name)
{
    nv_text_add(words, "_");
    for (size_t i = 0; name[i] && name[i] != '|' && i < 48; i++) {
        if (isalnum((unsigned char)name[i]))
            nv_text_add(words, "%c", tolower((unsigned char)name[i]));
        else if (words->chars[words->length - 1] != '_' &&
                 !(isdigit((unsigned char)name[i + 1]) && ends_in_rtx(words)))
            nv_text_add(words, "_");
    }
    nv_text_add(words, "_");
}

static bool has_every_word(const char *words, const char *name)
{
    for (const char *end = name; *end; name = end + 1) {
        end = strchrnul(name, '_');
        char *word = nv_format("_%.*s_", (int)(end - name), name);
        bool found = strstr(words, word) != NULL;
        free(word);
        if (!found)
            return false;
    }
    return true;
}

const nv_card *nv_host_card_named(const nv_host *host, const char *name)
{
    nv_text words = {0};
    add_words(&words, name);
    const nv_card *best = NULL;
    for (const nv_card *card = host->cards.items; card < host->cards.items + host->cards.count; card++)
        if (has_every_word(words.chars, card->name) && (!best || strlen(card->name) > strlen(best->name)))
            best = card;
    nv_text_free(&words);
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
