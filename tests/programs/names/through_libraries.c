/* Allocates only through libraries. Each function does so on the line that is marked. */
#include <dirent.h>
#include <dlfcn.h>
#include <glib.h>
#include <pthread.h>
#include <regex.h>
#include <sqlite3.h>
#include <stdio.h>

#define USE static __attribute__((noipa))

USE FILE *use_fopen(void)
{
    return fopen("/etc/passwd", "r"); /* HERE */
}

USE ssize_t use_getline(FILE *file)
{
    static char *line;
    static size_t size;
    return getline(&line, &size, file); /* HERE */
}

USE DIR *use_opendir(void)
{
    return opendir("/"); /* HERE */
}

USE int use_regcomp(void)
{
    static regex_t regex;
    return regcomp(&regex, "(a|b)+c", REG_EXTENDED); /* HERE */
}

USE int use_sqlite(void)
{
    static sqlite3 *database;
    return sqlite3_open(":memory:", &database); /* HERE */
}

USE GHashTable *use_glib(void)
{
    return g_hash_table_new(NULL, NULL); /* HERE */
}

USE void *use_dlopen(void)
{
    return dlopen("libstdc++.so.6", RTLD_NOW); /* HERE */
}

static void *idle(void *argument)
{
    return argument;
}

USE int use_thread(pthread_t *thread)
{
    return pthread_create(thread, NULL, idle, NULL); /* HERE */
}

int main(void)
{
    pthread_t thread;
    return use_getline(use_fopen()) < 0 || !use_opendir() || use_regcomp() || use_sqlite() ||
           !use_glib() || !use_dlopen() || use_thread(&thread) || pthread_join(thread, NULL);
}
