/* Looks up the topology files that the build embeds. */
#include "hardware/shipped.h"

#include <string.h>

const nv_shipped_file *nv_shipped_find(const char *path)
{
    for (const nv_shipped_file *file = nv_shipped_files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

void nv_shipped_machines(nv_strings *names)
{
    for (const nv_shipped_file *file = nv_shipped_files; file->path; file++)
        if (!strchr(file->path, '/'))
            NV_PUSH(*names, nv_format("%.*s", (int)strcspn(file->path, "."), file->path));
}
