/* Cuts pasted terminal output into lines and words, dropping colour codes. */
#include "base/text/lines.h"

#include <ctype.h>
#include <string.h>

/* The end of the colour code at `text`, or NULL. Pasting often loses its escape character or spells it out.
 */
static const char *after_colour_code(const char *text)
{
    static const char *const escapes[] = {"\033[", "^[[", "\\033[",  "\\e[", "\\x1b[",
                                          "ESC[",  "␛[",  "\uFFFD[", "["};

    for (size_t i = 0; i < NV_COUNT(escapes); i++) {
        const char *code = *text == *escapes[i] ? nv_after(text, escapes[i]) : NULL;
        if (!code)
            continue;
        const char *end = code + strspn(code, "0123456789;?");
        if (*end == 'm' || (i == 0 && *end >= '@' && *end <= '~'))
            return end + 1;
    }
    return NULL;
}

static const char *after_blank(const char *text)
{
    if (*text == '\t' || *text == '\r')
        return text + 1;
    return *text == '\xc2' && text[1] == '\xa0' ? text + 2 : NULL;
}

bool nv_lines_next(nv_lines *lines)
{
    if (*lines->next == '\0')
        return false;
    const char *text = lines->next;
    const char *end = strchrnul(text, '\n');
    size_t length = 0;
    while (text < end && length < NV_MAX_LINE_BYTES) {
        /* Only these bytes can begin a colour code or a blank. */
        size_t plain = strcspn(text, "\n\t\r\033^\\E[\xc2\xe2\xef");
        plain = NV_MIN(plain, NV_MAX_LINE_BYTES - 1 - length);
        memcpy(lines->line + length, text, plain);
        length += plain;
        text += plain;
        if (text == end)
            break;
        const char *code_end = after_colour_code(text);
        const char *blank_end = after_blank(text);
        if (code_end) {
            text = code_end;
        } else if (blank_end) {
            lines->line[length++] = ' ';
            text = blank_end;
        } else {
            lines->line[length++] = *text++;
        }
    }
    lines->line[length] = '\0';
    lines->next = *end ? end + 1 : end;
    lines->number++;
    return true;
}

void nv_split_words(char *line, const char *separators, nv_line_words *words)
{
    words->count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, separators, &rest); word && words->count < NV_MAX_LINE_WORDS;
         word = strtok_r(NULL, separators, &rest))
        NV_PUSH(*words, word);
}

char *nv_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

bool nv_word_count(const char *word, uint64_t *count)
{
    size_t digits = strspn(word, "0123456789");
    if (digits == 0 || digits > 18 || word[digits] != '\0')
        return false;
    *count = strtoull(word, NULL, 10);
    return true;
}
