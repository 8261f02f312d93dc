/* Opens input files, and remembers each by its device and inode. */
#include "base/text/inputs.h"

#include "base/intern.h"
#include "base/text/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    uint64_t device, inode;
} file_identity;

static nv_interner opened;

FILE *nv_input_open(const char *path, nv_error *error)
{
    struct stat status;
    FILE *file = fopen(path, "rbe");
    if (!file && nv_is_inline_json(path)) {
        nv_fail(error, NV_BAD_INPUT, "inline: this input cannot be given as JSON text; name a file");
    } else if (!file || fstat(fileno(file), &status) != 0) {
        nv_fail(error, NV_BAD_INPUT, "%.600s: cannot read: %s", path, strerror(errno));
    } else if (S_ISDIR(status.st_mode)) {
        nv_fail(error, NV_BAD_INPUT, "%s: this is a folder, where a file is expected", path);
    } else {
        if (S_ISREG(status.st_mode))
            nv_intern(&opened, &(file_identity){status.st_dev, status.st_ino}, sizeof(file_identity));
        return file;
    }
    if (file)
        fclose(file);
    return NULL;
}

bool nv_is_input(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && nv_intern_find(&opened, &(file_identity){status.st_dev, status.st_ino},
                                                      sizeof(file_identity)) != NV_NONE;
}
