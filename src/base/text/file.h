/* Reading the text files that users hand over, however their editor saved them. */
#ifndef NV_BASE_TEXT_FILE_H
#define NV_BASE_TEXT_FILE_H

#include "base/error.h"
#include "base/limits.h"

#include <stddef.h>

/* JSON may stand in place of a path: text that begins with a brace or a bracket, and names no file. Paths in
 * it start from the current folder. */
bool nv_is_inline_json(const char *path);
/* Both follow symbolic links. A pipe, which can be read only once, is neither. */
bool nv_is_regular_file(const char *path);
bool nv_is_folder(const char *path);

/* What messages call the file: its path, or "inline". */
const char *nv_file_name(const char *path);

/* The file, or the inline JSON, as valid UTF-8 with '\n' line ends and no byte-order mark, for the caller to
 * free. It may be UTF-8, UTF-16, UTF-32 or, failing those, Windows-1252. A pipe will do. Failures are
 * NV_BAD_INPUT and begin with the path. */
char *nv_read_text(const char *path, nv_error *error);

/* Decodes bytes in memory as nv_read_text does a file. `name` stands for them in messages. */
char *nv_decode_text(const void *bytes, size_t count, const char *name, nv_error *error);

/* `path` as seen from the folder that holds `file`, for the caller to free. */
char *nv_path_beside(const char *file, const char *path);

#endif
