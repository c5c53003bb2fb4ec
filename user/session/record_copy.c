#include "session/record_copy.h"

static void keep_text(GPtrArray *copies, const char **text)
{
    char *copy = g_strdup(*text);
    g_ptr_array_add(copies, copy);
    *text = copy;
}

static void keep_locations(GPtrArray *copies, struct symbol_record *symbol)
{
    struct source_location *copy = g_memdup2(symbol->locations, symbol->count * sizeof *copy);
    g_ptr_array_add(copies, copy);
    symbol->locations = copy;
    for (uint32_t i = 0; i < symbol->count; i++) {
        keep_text(copies, &copy[i].function);
        keep_text(copies, &copy[i].file);
    }
}

void record_copy_texts(GPtrArray *copies, struct record *record)
{
    switch (record->kind) {
    case RECORD_INFO:
        keep_text(copies, &record->info.key);
        keep_text(copies, &record->info.value);
        break;
    case RECORD_NOTE:
        keep_text(copies, &record->note.text);
        break;
    case RECORD_IMAGE_START:
        keep_text(copies, &record->image_start.name);
        keep_text(copies, &record->image_start.path);
        keep_text(copies, &record->image_start.command_line);
        break;
    case RECORD_MODULE:
        keep_text(copies, &record->module.path);
        keep_text(copies, &record->module.build_id);
        break;
    case RECORD_SYMBOL:
        keep_locations(copies, &record->symbol);
        break;
    case RECORD_LEDGER:
        keep_text(copies, &record->ledger.device);
        break;
    case RECORD_STRING:
        keep_text(copies, &record->string.text);
        break;
    default:
        break;
    }
}
