/*
 * Finds the installed Python packages that were run as programs, by a console script, by python -m
 * or by the path of a file. Only the stacks are read, as the scripts may be on another machine.
 */
#pragma once

#include "replay/catalog.h"

struct entry_points;

struct entry_points *entry_points_find(const struct catalog *catalog);
void entry_points_free(struct entry_points *entry_points);

/* These take the catalog's own text of a Python file's name. */
bool entry_points_has_file(const struct entry_points *entry_points, const char *file);
bool entry_points_has_script(const struct entry_points *entry_points, const char *file);
