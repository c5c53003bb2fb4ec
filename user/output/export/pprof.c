/*
 * A gzipped pprof profile. Protobuf messages that follow one another merge, so each part is packed
 * as a profile of its own, and no tree of the whole is built.
 */
#include "output/export/pprof.h"

#include <pprof.pb-c.h>

#include "base/gzip.h"
#include "base/text.h"
#include "output/output_file.h"

#define COMPRESSION_LEVEL 6

struct encoder {
    struct profile *profile;
    GString *packed;
    GHashTable *string_ids, *mapping_ids;
    uint64_t location_count;
};

static void put(struct encoder *encoder, const Pprof__Profile *part)
{
    size_t start = encoder->packed->len;
    g_string_set_size(encoder->packed, start + pprof__profile__get_packed_size(part));
    pprof__profile__pack(part, (uint8_t *)encoder->packed->str + start);
}

#define PUT_ONE(encoder, list, element)             \
    do {                                            \
        Pprof__Profile part = PPROF__PROFILE__INIT; \
        part.n_##list = 1;                          \
        part.list = &(typeof(*part.list)){element}; \
        put(encoder, &part);                        \
    } while (0)

static int64_t string_id(struct encoder *encoder, const char *text)
{
    void *id;
    if (!g_hash_table_lookup_extended(encoder->string_ids, text, NULL, &id)) {
        id = GUINT_TO_POINTER(g_hash_table_size(encoder->string_ids));
        g_hash_table_insert(encoder->string_ids, g_strdup(text), id);
        g_autofree char *printable = text_printable(text);
        PUT_ONE(encoder, strings, printable);
    }
    return GPOINTER_TO_UINT(id);
}

/* It claims to have every name, so that pprof looks for no binary. */
static uint64_t mapping_id(struct encoder *encoder, const char *module)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->mapping_ids, module));
    if (mapping.id || !*module)
        return mapping.id;
    mapping.id = g_hash_table_size(encoder->mapping_ids) + 1;
    g_hash_table_insert(encoder->mapping_ids, (char *)module, GUINT_TO_POINTER(mapping.id));
    mapping.file = string_id(encoder, module);
    mapping.has_functions = mapping.has_files = mapping.has_lines = true;
    mapping.has_inlined_frames = true;
    PUT_ONE(encoder, mappings, &mapping);
    return mapping.id;
}

static const void *put_location(void *context, const struct printed_frame *frame)
{
    struct encoder *encoder = context;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT, *lines = &line;
    function.id = location.id = line.function = ++encoder->location_count;
    function.name = string_id(encoder, frame->name);
    function.file = string_id(encoder, frame->file);
    line.number = frame->line;
    location.mapping = mapping_id(encoder, frame->module);
    location.n_lines = 1;
    location.lines = &lines;
    PUT_ONE(encoder, functions, &function);
    PUT_ONE(encoder, locations, &location);
    return GSIZE_TO_POINTER(location.id);
}

static Pprof__ValueType value_type(struct encoder *encoder, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_id(encoder, name);
    type.unit = string_id(encoder, unit);
    return type;
}

static void put_header(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    const struct catalog *catalog = &profile->replay->catalog;
    /* The first string must be empty, and the first mapping is taken for the program. */
    string_id(encoder, "");
    mapping_id(encoder, catalog_image(catalog, profile->main_ledger->image)->name);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        Pprof__ValueType type =
            value_type(encoder, MEASURES[measure].pprof_type, MEASURES[measure].pprof_unit);
        PUT_ONE(encoder, sample_types, &type);
    }

    g_autofree int64_t *comments = g_new(int64_t, profile->caveats->len + 1);
    comments[0] = string_id(encoder, profile->title);
    for (guint i = 0; i < profile->caveats->len; i++)
        comments[i + 1] = string_id(encoder, profile->caveats->pdata[i]);
    Pprof__ValueType period_type = value_type(encoder, "space", "bytes");
    Pprof__Profile header = PPROF__PROFILE__INIT;
    /* A continuous profiler files a profile under its start. */
    uint64_t start = profile->is_of_running ? profile->replay->time : profile->replay->window.from;
    header.start_ns = catalog_info_number(catalog, INFO_START_TIME) + start;
    header.duration_ns = replay_end(profile->replay) - start;
    header.period_type = &period_type;
    header.period = 1;
    header.n_comments = profile->caveats->len + 1;
    header.comments = comments;
    header.default_sample_type = string_id(encoder, MEASURES[profile->choice->measure].pprof_type);
    put(encoder, &header);
}

static void put_sample(struct encoder *encoder, uint32_t site, uint64_t values[MEASURE_COUNT])
{
    const struct replay *replay = encoder->profile->replay;
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    profile_stack(encoder->profile, site, put_location, encoder, stack);
    g_autofree uint64_t *locations = g_new(uint64_t, stack->len);
    for (guint i = 0; i < stack->len; i++)
        locations[i] = GPOINTER_TO_SIZE(stack->pdata[i]);

    uint32_t image = replay_ledger(replay, replay_site(replay, site)->ledger)->image;
    g_autofree char *pid = g_strdup_printf("%u", catalog_image(&replay->catalog, image)->pid);
    Pprof__Label label = PPROF__LABEL__INIT, *labels = &label;
    label.key = string_id(encoder, "pid");
    label.text = string_id(encoder, pid);

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_locations = stack->len;
    sample.locations = locations;
    sample.n_values = MEASURE_COUNT;
    sample.values = values;
    sample.n_labels = 1;
    sample.labels = &labels;
    PUT_ONE(encoder, samples, &sample);
}

GBytes *pprof_encode(struct profile *profile)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) mappings = g_hash_table_new(g_str_hash, g_str_equal);
    struct encoder encoder = {profile, packed, strings, mappings, 0};
    put_header(&encoder);
    uint64_t values[MEASURE_COUNT];
    for (guint site = 1; site < profile->replay->sites->len; site++)
        if (profile_measure(profile, site, values))
            put_sample(&encoder, site, values);
    return gzip_compress(packed->str, packed->len, COMPRESSION_LEVEL);
}

static bool write_profile(const struct draft *draft, void *profile, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GBytes) gzipped = pprof_encode(profile);
    fwrite(g_bytes_get_data(gzipped, NULL), 1, g_bytes_get_size(gzipped), draft->stream);
    return true;
}

bool export_pprof(const struct export_request *request, GError **error)
{
    OWNED(profile) *profile = profile_load(request, NULL, error);
    if (!profile)
        return false;
    profile_log_measure(profile);
    return output_file_fill(request->path, write_profile, profile, error);
}
