/* Reads files that somebody else has named, and may replace or change at any moment. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An O_PATH descriptor, or -1. No path or link leads out of `root_fd`; -1 is our own root. */
int foreign_file_locate(int root_fd, const char *path);
/*
 * Opens what was located, which may be -1. Fails with ENODEV for a FIFO, a device or a file of
 * /proc or /sys, as merely opening or reading one can block or act.
 */
int foreign_file_open(int located);

/* Whether anybody but root and this user may write to it. */
bool foreign_file_is_open_to_others(int fd);

/*
 * Maps a file, with zeros after it so that any text in it ends; NULL on failure. From then on,
 * whatever is cut off any mapped file reads as zeros too, where it would raise SIGBUS.
 */
const uint8_t *foreign_file_map(int fd, size_t size);
void foreign_file_unmap(const uint8_t *bytes, size_t size);
