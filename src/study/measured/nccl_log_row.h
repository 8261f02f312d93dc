/* One row of an nccl-tests table: freeing it from the text around it, and reading its columns. */
#ifndef NV_STUDY_MEASURED_NCCL_LOG_ROW_H
#define NV_STUDY_MEASURED_NCCL_LOG_ROW_H

#include "base/text/lines.h"
#include "study/measured/nccl_log.h"

/* Blanks out mpirun's "[1,0]<stdout>:" tags and bare ones such as "[0]", which can land in the middle of a
 * row. */
void nv_nccl_blank_tags(char *line);

/* Cuts "HOST:PID:TID [DEVICE] NCCL INFO ..." off the words, keeping the column that the host's name is
 * glued to. `host` remembers the last name seen on its own. */
void nv_nccl_cut_message(nv_line_words *words, nv_text *host);

/* The place of the size column among the words, or NV_NONE if no row starts there. */
uint32_t nv_nccl_find_row(const nv_line_words *words);

/* Whether a word could be a time, a bandwidth or an error column. */
bool nv_nccl_is_figure(const char *word);

/* Whether a word is a type or an operation. */
bool nv_nccl_is_column_word(const char *word);
/* Whether the words begin with a time, algbw, busbw and errors. */
bool nv_nccl_is_half(char *const *words, uint32_t count);

/* Reads the words from the size column on. False unless the out-of-place half is whole and consistent. */
bool nv_nccl_read_row(char *const *words, uint32_t count, nv_nccl_row *row);

/* 0 for an unknown type. */
uint32_t nv_nccl_datatype_bytes(const char *datatype);

#endif
