/* Finds the known name nearest to a misspelt one, by edit distance. */
#include "base/text/suggest.h"

#include "base/text/text.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_COMPARED = 64,
    MAX_LISTED = 40,
};

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

/* Edits from one word to the other, a swap of two neighbours counting as one. */
static size_t distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, MAX_COMPARED);
    size_t columns = strnlen(b, MAX_COMPARED);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
            best = NV_MIN(best, NV_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = NV_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *nv_nearest(const char *word, const char *const *names)
{
    size_t length = strnlen(word, MAX_COMPARED);
    size_t allowed = length < 3 ? 1 : (length + 2) / 3;
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (; *names; names++) {
        size_t edits = distance(word, *names);
        bool is_part = length >= 3 && strcasestr(*names, word);
        if (is_part)
            edits = NV_MIN(edits, allowed);
        if (edits <= allowed && edits < length && edits < least) {
            least = edits;
            nearest = *names;
        }
    }
    return nearest;
}

bool nv_fail_unknown(nv_error *error, const char *what, const char *word, const char *const *names)
{
    const char *nearest = nv_nearest(word, names);
    if (nearest)
        return nv_fail(error, NV_BAD_INPUT, "unknown %s '%.80s'; did you mean '%s'?", what, word, nearest);
    nv_text list = {0};
    size_t count = 0;
    for (; names[count] && count < MAX_LISTED; count++)
        nv_text_add(&list, "%s%s", count == 0 ? "; choose from " : ", ", names[count]);
    nv_fail(error, NV_BAD_INPUT, "unknown %s '%.80s'%s%s", what, word, nv_text_get(&list),
            names[count] ? ", ..." : "");
    nv_text_free(&list);
    return false;
}

bool nv_parse_choice(const char *word, const char *what, const char *const *names, uint32_t *index,
                     nv_error *error)
{
    for (uint32_t i = 0; names[i]; i++) {
        size_t at = 0;
        while (word[at] && fold(word[at]) == fold(names[i][at]))
            at++;
        if (!word[at] && !names[i][at]) {
            *index = i;
            return true;
        }
    }
    return nv_fail_unknown(error, what, word, names);
}
