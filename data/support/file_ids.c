/* Gives each file in PTXLAB_FILES, a list such as "<2049:17><2049:18>", device 0 and its position as its inode.
   clang names a target region after these two numbers, which differ in each copy of a program's sources. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void renumber(dev_t *device, ino_t *inode)
{
    const char *files = getenv("PTXLAB_FILES");
    char entry[48];
    snprintf(entry, sizeof entry, "<%lu:%lu>", (unsigned long)*device, (unsigned long)*inode);
    const char *found = files ? strstr(files, entry) : NULL;
    if (!found)
        return;
    *device = 0;
    for (*inode = 0; files <= found; files++)
        *inode += *files == '<';
}

#define RENUMBERED(name, File, Status)                                \
    int name(File file, Status *status)                               \
    {                                                                 \
        int (*real)(File, Status *) = dlsym(RTLD_NEXT, #name);        \
        int result = real(file, status);                              \
        if (result == 0)                                              \
            renumber(&status->st_dev, &status->st_ino);               \
        return result;                                                \
    }

RENUMBERED(stat, const char *, struct stat)
RENUMBERED(fstat, int, struct stat)
RENUMBERED(stat64, const char *, struct stat64)
RENUMBERED(fstat64, int, struct stat64)
