/* Preloaded into a rusticl that is unpacked under ROOT. It opens libclc by a fixed path, at which the
 * host has another version or none. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char FIXED[] = "/usr/lib/clc/";

int open64(const char *path, int flags, ...)
{
    char moved[PATH_MAX];
    mode_t mode = 0;
    if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE) {
        va_list rest;
        va_start(rest, flags);
        mode = va_arg(rest, mode_t);
        va_end(rest);
    }
    if (!strncmp(path, FIXED, strlen(FIXED)) && snprintf(moved, sizeof moved, "%s%s", ROOT, path) < PATH_MAX)
        path = moved;
    return openat64(AT_FDCWD, path, flags, mode);
}
