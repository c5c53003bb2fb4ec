/* events.db: the rows of events.csv in an SQLite table, which has msMemScope's name and types. */
#include <sqlite3.h>

#include "output/export/event_rows.h"
#include "output/export/export.h"
#include "output/output_file.h"

#define TABLE "memscope_dump"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static const bool IS_INTEGER[EVENT_COLUMN_COUNT] = {
    [EVENT_ID] = true, [EVENT_TIME] = true, [EVENT_PID] = true, [EVENT_THREAD] = true};

static bool run(sqlite3 *database, const char *sql)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* A draft that fails is removed, so it needs no journal. */
static bool begin(sqlite3 *database, sqlite3_stmt **insertion)
{
    g_autoptr(GString) create = g_string_new("CREATE TABLE " TABLE " (");
    g_autoptr(GString) insert = g_string_new("INSERT INTO " TABLE " VALUES (");
    for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++) {
        const char *next = i + 1 < EVENT_COLUMN_COUNT ? ", " : ")";
        g_string_append_printf(create, "\"%s\" %s%s", EVENT_COLUMNS[i],
                               IS_INTEGER[i] ? "INTEGER" : "TEXT", next);
        g_string_append_printf(insert, "?%s", next);
    }
    return run(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN") &&
           run(database, create->str) &&
           sqlite3_prepare_v2(database, insert->str, -1, insertion, NULL) == SQLITE_OK;
}

static bool insert_rows(sqlite3_stmt *insertion, struct event_rows *rows)
{
    for (const char *const *cells; (cells = event_rows_next(rows)); sqlite3_reset(insertion)) {
        for (int i = 0; i < EVENT_COLUMN_COUNT; i++)
            if (sqlite3_bind_text(insertion, i + 1, cells[i], -1, SQLITE_STATIC) != SQLITE_OK)
                return false;
        if (sqlite3_step(insertion) != SQLITE_DONE)
            return false;
    }
    return true;
}

static bool write_database(const struct draft *draft, void *rows, GError **error)
{
    /* A relative name could be taken for a URI. */
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *path =
        g_build_filename(g_path_is_absolute(draft->path) ? "/" : folder, draft->path, NULL);
    g_autoptr(sqlite3) database = NULL;
    g_autoptr(sqlite3_stmt) insertion = NULL;
    return (sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
            begin(database, &insertion) && insert_rows(insertion, rows) &&
            run(database, "COMMIT")) ||
           failure(error, "%s", sqlite3_errmsg(database));
}

bool export_db(const struct export_request *request, GError **error)
{
    OWNED(event_rows) *rows = event_rows_open(request, error);
    return rows && output_file_fill(request->path, write_database, rows, error);
}
