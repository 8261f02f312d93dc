/* Reads a file, detects its encoding and converts it to UTF-8. */
#include "base/text/file.h"

#include "base/limits.h"
#include "base/memory.h"
#include "base/text/inputs.h"
#include "base/text/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool begins(const unsigned char *bytes, size_t count, const char *mark, size_t length)
{
    return count >= length && memcmp(bytes, mark, length) == 0;
}

/* Without a mark, the zero bytes of a first ASCII character tell the wide encodings apart. */
static const char *guess_encoding(const unsigned char *bytes, size_t count)
{
    if (begins(bytes, count, "\xff\xfe\0\0", 4) ||
        (count >= 4 && bytes[0] && !memcmp(bytes + 1, "\0\0\0", 3)))
        return "UTF-32LE";
    if (begins(bytes, count, "\0\0\xfe\xff", 4) || (count >= 4 && bytes[3] && !memcmp(bytes, "\0\0\0", 3)))
        return "UTF-32BE";
    if (begins(bytes, count, "\xff\xfe", 2) || (count >= 4 && bytes[0] && !bytes[1] && !bytes[3]))
        return "UTF-16LE";
    if (begins(bytes, count, "\xfe\xff", 2) || (count >= 4 && !bytes[0] && bytes[1] && !bytes[2]))
        return "UTF-16BE";
    return "UTF-8";
}

static bool convert(const char *encoding, const void *bytes, size_t count, nv_text *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        if (errno == ENOMEM ||
            strcmp(encoding, "UTF-8") == 0) /* UTF-8 is built in, so only memory can be lacking */
            nv_out_of_memory();
        return false;
    }
    char *in = (char *)bytes;
    bool valid = true;
    nv_text_add_bytes(text, "", 0);
    while (valid && count > 0) {
        char block[16384];
        char *out = block;
        size_t room = sizeof block;
        valid = iconv(converter, &in, &count, &out, &room) != (size_t)-1 || errno == E2BIG;
        nv_text_add_bytes(text, block, sizeof block - room);
    }
    iconv_close(converter);
    if (!valid)
        nv_text_free(text);
    return valid;
}

static void normalise(char *text)
{
    const char *from = text;
    while (strncmp(from, "\xef\xbb\xbf", 3) == 0)
        from += 3;
    for (; *from; from++) {
        if (*from != '\r')
            *text++ = *from;
        else if (from[1] != '\n' && (from[1] != '\r' || from[2] != '\n'))
            *text++ = '\n';
    }
    *text = '\0';
}

static bool fail_too_large(const char *name, nv_error *error)
{
    return nv_fail(error, NV_BAD_INPUT, "%s: the file is larger than the limit of %d MiB", name,
                   NV_MAX_FILE_MIB);
}

char *nv_decode_text(const void *bytes, size_t count, const char *name, nv_error *error)
{
    if (count > NV_MAX_FILE_BYTES) {
        fail_too_large(name, error);
        return NULL;
    }
    if (begins(bytes, count, "\x1f\x8b", 2) || begins(bytes, count, "PK\3\4", 4)) {
        nv_fail(error, NV_BAD_INPUT, "%s: the file is compressed; unpack it first", name);
        return NULL;
    }
    const char *encoding = guess_encoding(bytes, count);
    nv_text text = {0};
    bool decoded = convert(encoding, bytes, count, &text);
    if (!decoded && strcmp(encoding, "UTF-8") == 0)
        decoded = convert("WINDOWS-1252", bytes, count, &text) || convert("ISO-8859-1", bytes, count, &text);
    if (!decoded) {
        nv_fail(error, NV_BAD_INPUT,
                "%s: the file begins as %s but is damaged or cut short; save it as UTF-8", name, encoding);
        return NULL;
    }
    if (strlen(text.chars) < text.length) {
        size_t line = 1;
        for (const char *at = text.chars; *at; at++)
            line += *at == '\n';
        nv_fail(error, NV_BAD_INPUT, "%s:%zu: a zero byte, so this is not a text file", name, line);
        nv_text_free(&text);
        return NULL;
    }
    normalise(text.chars);
    return text.chars;
}

static bool read_bytes(FILE *file, const char *path, nv_text *bytes, nv_error *error)
{
    char block[16384];
    while (!feof(file)) {
        nv_text_add_bytes(bytes, block, fread(block, 1, sizeof block, file));
        if (ferror(file))
            return nv_fail(error, NV_BAD_INPUT, "%s: cannot read: %s", path, strerror(errno));
        if (bytes->length > NV_MAX_FILE_BYTES)
            return fail_too_large(path, error);
    }
    return true;
}

bool nv_is_inline_json(const char *path)
{
    return (path[0] == '{' || path[0] == '[') && access(path, F_OK) != 0;
}

bool nv_is_regular_file(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISREG(found.st_mode);
}

bool nv_is_folder(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

const char *nv_file_name(const char *path)
{
    return nv_is_inline_json(path) ? "inline" : path;
}

char *nv_read_text(const char *path, nv_error *error)
{
    if (nv_is_inline_json(path))
        return nv_decode_text(path, strlen(path), nv_file_name(path), error);
    FILE *file = nv_input_open(path, error);
    if (!file)
        return NULL;
    nv_text bytes = {0};
    char *text = NULL;
    if (read_bytes(file, path, &bytes, error))
        text = nv_decode_text(nv_text_get(&bytes), bytes.length, path, error);
    fclose(file);
    nv_text_free(&bytes);
    return text;
}

char *nv_path_beside(const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (path[0] == '/' || !slash || nv_is_inline_json(file) || nv_is_inline_json(path))
        return nv_strdup(path);
    return nv_format("%.*s%s", (int)(slash + 1 - file), file, path);
}
