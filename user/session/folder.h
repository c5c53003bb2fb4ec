/* A new session's folder and the file in it, both private to the invoking user. */
#pragma once

#include "base/error.h"

/* Returns the file, open for appending, or -1. `*path` is the folder; free it. */
int session_folder_create(const char *parent, const char *application, char **path, GError **error);
void session_folder_remove(const char *path);
/* Like failure_errno(), with the fix for a folder that cannot be written to. */
bool session_folder_failure(const char *path, GError **error);
