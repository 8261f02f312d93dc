/* Text that was copied from a terminal, read line by line and word by word. */
#ifndef NV_BASE_TEXT_LINES_H
#define NV_BASE_TEXT_LINES_H

#include "base/text/text.h"

/* Only this much of a line is looked at. */
enum {
    NV_MAX_LINE_BYTES = 16384,
    NV_MAX_LINE_WORDS = 512,
};

/* Start from {.next = text}. */
typedef struct {
    const char *next;
    uint32_t number; /* of the current line, from 1 */
    /* Without colour codes, and with tabs and no-break spaces as spaces. The reader may change it. */
    char line[NV_MAX_LINE_BYTES + 1];
} nv_lines;

/* False after the last line. */
bool nv_lines_next(nv_lines *lines);

/* Words that point into a line. Release with free(words.items). */
typedef NV_ARRAY(char *) nv_line_words;

/* Replaces `words` with those of `line`, which it cuts at any of `separators`. */
void nv_split_words(char *line, const char *separators, nv_line_words *words);

/* Cuts the white space off the end of `text`, and returns what follows that at its start. */
char *nv_trim(char *text);

/* Whether `word` is only digits, and few enough to fit. */
bool nv_word_count(const char *word, uint64_t *count);

#endif
