/* Writes output files through a temporary file and a rename, so that a failure loses nothing. */
#include "report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SYMLINKS = 40,
    MAX_TEMPORARY_NAMES = 10000
};

static bool cannot_write(const char *path, nv_error *error)
{
    const char *cause = errno == ENOENT ? "its folder does not exist" : strerror(errno);
    return nv_fail(error, NV_SYSTEM_ERROR, "cannot write %s: %s", path, cause);
}

/* With its final slash, so that a name can follow. */
static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? nv_format("%.*s", (int)(slash + 1 - path), path) : nv_strdup("./");
}

/* The descriptor that a path such as /dev/fd/3 stands for, or -1. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < NV_COUNT(folders); i++) {
        if (!nv_after(path, folders[i]))
            continue;
        const char *digits = path + strlen(folders[i]);
        char *end = NULL;
        long number = strtol(digits, &end, 10);
        if (end != digits && !*end && number >= 0 && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

/* Where the symbolic links from `path` end, even if nothing is there yet. */
static char *follow_symlinks(const char *path)
{
    char *current = nv_strdup(path);
    for (int i = 0; i < MAX_SYMLINKS && descriptor_named(current) < 0; i++) {
        char target[PATH_MAX] = {0};
        if (readlink(current, target, sizeof target - 1) < 0)
            break;
        char *folder = folder_of(current);
        free(current);
        current = nv_format("%s%s", target[0] == '/' ? "" : folder, target);
        free(folder);
    }
    return current;
}

bool nv_output_is_descriptor(const char *path)
{
    char *target = follow_symlinks(path);
    bool is_descriptor = descriptor_named(target) >= 0;
    free(target);
    return is_descriptor;
}

char *nv_output_place(const char *path)
{
    char *place = path[0] == '/' ? NULL : realpath(".", NULL);
    char *names = follow_symlinks(path);
    if (!place || names[0] == '/') {
        free(place);
        place = nv_strdup("/");
    }
    char *rest = names;
    for (const char *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0) {
            char *slash = strrchr(place, '/');
            slash[slash == place] = '\0';
        } else if (*name && strcmp(name, ".") != 0) {
            char *joined = nv_format("%s/%s", place[1] ? place : "", name);
            char *real = realpath(joined, NULL);
            free(place);
            place = nv_strdup(real ? real : joined);
            free(real);
            free(joined);
        }
    }
    free(names);
    return place;
}

bool nv_output_to_descriptor(int descriptor, const nv_text *text)
{
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(descriptor, text->chars + done, text->length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Closes a descriptor that was written to, keeping the first failure in errno. */
static bool close_after(int descriptor, bool written)
{
    int cause = errno;
    bool closed = close(descriptor) == 0;
    if (!written)
        errno = cause;
    return written && closed;
}

static void discard(char *temporary)
{
    int cause = errno;
    unlink(temporary);
    free(temporary);
    errno = cause;
}

/* Writes a hidden file beside `target` and returns its name, or NULL with errno set. */
static char *write_beside(const char *target, const nv_text *text, const struct stat *earlier)
{
    char *folder = folder_of(target);
    char *temporary = NULL;
    int descriptor = -1;
    /* Processes on other hosts may share both the folder and the process id. */
    for (int attempt = 0; attempt < MAX_TEMPORARY_NAMES; attempt++) {
        free(temporary);
        temporary = nv_format("%s.nvsim-%d-%d.tmp", folder, (int)getpid(), attempt);
        descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST)
            break;
    }
    free(folder);
    if (descriptor < 0) {
        free(temporary);
        return NULL;
    }
    if (earlier)
        (void)fchmod(descriptor, earlier->st_mode & 0777);
    if (close_after(descriptor, nv_output_to_descriptor(descriptor, text) && fsync(descriptor) == 0))
        return temporary;
    discard(temporary);
    return NULL;
}

static bool replace(const char *target, const nv_text *text, const struct stat *earlier)
{
    char *temporary = write_beside(target, text, earlier);
    if (!temporary)
        return false;
    if (rename(temporary, target) != 0) {
        discard(temporary);
        return false;
    }
    free(temporary);
    return true;
}

static bool looks_writable(const char *target)
{
    int descriptor = descriptor_named(target);
    if (descriptor >= 0)
        return fcntl(descriptor, F_GETFD) >= 0;

    struct stat earlier;
    if (stat(target, &earlier) == 0) {
        if (S_ISDIR(earlier.st_mode)) {
            errno = EISDIR;
            return false;
        }
        if (access(target, W_OK) != 0)
            return false;
        if (!S_ISREG(earlier.st_mode))
            return true;
    } else if (errno != ENOENT) {
        return false;
    }
    char *folder = folder_of(target);
    bool writable = access(folder, W_OK | X_OK) == 0;
    free(folder);
    return writable;
}

static bool write_target(const char *target, const nv_text *text)
{
    int descriptor = descriptor_named(target);
    if (descriptor >= 0)
        return nv_output_to_descriptor(descriptor, text);

    struct stat earlier;
    if (stat(target, &earlier) != 0)
        return replace(target, text, NULL);
    if (S_ISREG(earlier.st_mode))
        return replace(target, text, &earlier);
    descriptor = open(target, O_WRONLY | O_CLOEXEC);
    return descriptor >= 0 && close_after(descriptor, nv_output_to_descriptor(descriptor, text));
}

bool nv_output_check(const char *path, nv_error *error)
{
    char *target = follow_symlinks(path);
    bool ok = looks_writable(target) || cannot_write(path, error);
    free(target);
    return ok;
}

bool nv_output_write(const char *path, const nv_text *text, nv_error *error)
{
    char *target = follow_symlinks(path);
    bool ok = (looks_writable(target) && write_target(target, text)) || cannot_write(path, error);
    free(target);
    return ok;
}

bool nv_output_create(const char *path, const nv_text *text, nv_error *error)
{
    if (access(path, F_OK) == 0)
        return true;
    char *temporary = write_beside(path, text, NULL);
    if (!temporary)
        return cannot_write(path, error);
    /* Only link() refuses to replace; rename() serves the file systems that lack it. */
    bool ok = link(temporary, path) == 0 || errno == EEXIST || rename(temporary, path) == 0;
    discard(temporary);
    return ok || cannot_write(path, error);
}

bool nv_output_folder(const char *path, nv_error *error)
{
    char *partial = nv_format("%s/", path);
    bool ok = true;
    for (char *slash = strchr(partial + 1, '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat found;
        if (mkdir(partial, 0777) != 0) {
            const char *cause = errno == EEXIST ? "a file has that name" : strerror(errno);
            if (stat(partial, &found) != 0 || !S_ISDIR(found.st_mode))
                ok = nv_fail(error, NV_SYSTEM_ERROR, "cannot create the folder %s: %s", partial, cause);
        }
        *slash = '/';
    }
    free(partial);
    return ok;
}
