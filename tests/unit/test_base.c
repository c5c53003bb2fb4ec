#include "base/address_map.h"
#include "base/address_set.h"
#include "base/range_map.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/options.h"
#include "session/layers.h"
#include "tests/unit/suite.h"

#define REFUSED UINT64_MAX

static bool parse_percent(const char *text, uint64_t *value, GError **error)
{
    return parse_count(text, 1, 100, value, error);
}

static const struct {
    bool (*parse)(const char *text, uint64_t *value, GError **error);
    const char *text;
    uint64_t value;
} PARSED[] = {
    {parse_size, "0", 0},
    {parse_size, "4096", 4096},
    {parse_size, "4k", 4096},
    {parse_size, "4KiB", 4096},
    {parse_size, "4 kB", 4096},
    {parse_size, "010b", 10},
    {parse_size, "1.5G", 1536 * MIB},
    {parse_size, "1E", UINT64_C(1) << 60},
    {parse_size, "9223372036854775807", INT64_MAX},
    {parse_size, "8E", REFUSED},
    {parse_size, "", REFUSED},
    {parse_size, "-1", REFUSED},
    {parse_size, "0x10", REFUSED},
    {parse_size, "1e3", REFUSED},
    {parse_size, "inf", REFUSED},
    {parse_size, "1.2.3", REFUSED},
    {parse_size, "4kk", REFUSED},
    {parse_size, "1,5G", REFUSED},
    {parse_size, "k", REFUSED},
    {parse_seconds, "5", 5 * NS_PER_SECOND},
    {parse_seconds, "0.25S", 250 * NS_PER_MS},
    {parse_seconds, ".1", 100 * NS_PER_MS},
    {parse_seconds, "5m", REFUSED},
    {parse_seconds, "-1", REFUSED},
    {parse_seconds, "99999999999", REFUSED},
    {parse_percent, "100", 100},
    {parse_percent, "101", REFUSED},
    {parse_percent, "0", REFUSED},
    {parse_percent, "1.0", REFUSED},
    {parse_percent, "", REFUSED},
};

START_TEST(numbers_are_parsed_or_refused_by_name)
{
    g_autoptr(GError) error = NULL;
    uint64_t value;
    if (PARSED[_i].parse(PARSED[_i].text, &value, &error)) {
        ck_assert_uint_ne(PARSED[_i].value, REFUSED);
        ck_assert_uint_eq(value, PARSED[_i].value);
    } else {
        ck_assert_uint_eq(PARSED[_i].value, REFUSED);
        ck_assert_ptr_nonnull(strstr(error->message, PARSED[_i].text));
    }
}
END_TEST

START_TEST(sizes_are_formatted)
{
    static const struct {
        uint64_t bytes;
        const char *text;
    } SIZES[] = {{0, "0 B"},           {1023, "1023 B"},        {1024, "1.0 KiB"},
                 {MIB - 1, "1.0 MiB"}, {1536 * MIB, "1.5 GiB"}, {UINT64_MAX, "16.0 EiB"}};
    for (size_t i = 0; i < G_N_ELEMENTS(SIZES); i++) {
        struct size_text size = format_size(SIZES[i].bytes);
        ck_assert_str_eq(size.text, SIZES[i].text);
    }
}
END_TEST

START_TEST(printable_text_is_inert)
{
    g_autofree char *text = text_printable("é\033[2J\n\x7f\xc2\x9b\xff");
    ck_assert_str_eq(text, "é\\x1b[2J\\x0a\\x7f\\x9b\xef\xbf\xbd");
}
END_TEST

START_TEST(layers_are_parsed)
{
    g_autoptr(GError) error = NULL;
    unsigned mask;
    ck_assert(layers_parse("Device, heap", &mask, NULL));
    g_autofree char *text = layers_format(mask);
    ck_assert_str_eq(text, "heap,device");
    ck_assert(layers_parse("ALL", &mask, NULL) && mask == ALL_LAYERS);
    ck_assert(!layers_parse("", &mask, NULL));
    ck_assert(!layers_parse("heap,stack", &mask, &error));
    ck_assert_ptr_nonnull(strstr(error->message, "'stack' is not a layer"));
}
END_TEST

#define MODEL_SIZE 500

/* The model is an array of values, where 0 is none. Index i stands for the key i << shift. */
static void assert_same_entries(const struct address_map *map, const uint32_t *model, int shift)
{
    size_t count = 0, visited = 0, position = 0;
    for (uint64_t i = 0; i < MODEL_SIZE; i++) {
        const uint32_t *value = address_map_find(map, i << shift);
        ck_assert_uint_eq(value ? *value : 0, model[i]);
        count += model[i] != 0;
    }
    uint64_t key;
    for (const uint32_t *value; (value = address_map_next(map, &position, &key)); visited++)
        ck_assert_uint_eq(*value, model[key >> shift]);
    ck_assert_uint_eq(visited, count);
    ck_assert_uint_eq(address_map_count(map), count);
}

START_TEST(address_map_agrees_with_an_array)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    OWNED(address_map) *map = address_map_new(sizeof(uint32_t));
    OWNED(address_map) *set = address_map_new(0);
    uint32_t model[MODEL_SIZE] = {0};
    int shift = 18 * _i;
    for (uint32_t step = 1; step <= 5000; step++) {
        uint64_t index = step % 97 == 1 ? 0 : g_rand_int_range(random, 0, MODEL_SIZE);
        uint64_t key = index << shift;
        bool present = model[index];
        if (g_rand_boolean(random)) {
            bool added, added_to_set;
            *(uint32_t *)address_map_insert(map, key, &added) = model[index] = step;
            address_map_insert(set, key, &added_to_set);
            ck_assert(added != present && added_to_set != present);
        } else {
            uint32_t value = 0;
            ck_assert(address_map_take(map, key, &value) == present && value == model[index]);
            ck_assert(address_map_take(set, key, NULL) == present);
            model[index] = 0;
        }
        if (step % 500 == 0)
            assert_same_entries(map, model, shift);
    }
}
END_TEST

/* Here the model has the value of each address. */
static void remove_from_model(const struct range *piece, void *context)
{
    uint32_t *model = context;
    ck_assert_uint_lt(piece->start, piece->end);
    for (uint64_t at = piece->start; at < piece->end; at++) {
        g_assert_cmpuint(model[at], ==, *(uint32_t *)piece->value);
        model[at] = 0;
    }
}

static void assert_same_ranges(const struct range_map *map, const uint32_t *model)
{
    uint32_t found[MODEL_SIZE] = {0};
    size_t count = 0;
    for (const struct range *range = range_map_next(map, 0); range;
         range = range_map_next(map, range->end)) {
        for (uint64_t at = range->start; at < range->end; at++)
            found[at] = *(uint32_t *)range->value;
        count++;
    }
    ck_assert(!memcmp(found, model, sizeof found));
    ck_assert_uint_eq(range_map_count(map), count);
}

#define CANDIDATES 3000

/* Crowded, scattered and unaligned addresses, over more pages than the set keeps at hand. */
static uint64_t candidate(uint64_t index)
{
    return index % 3 == 0 ? index * 8 : index % 3 == 1 ? index << 26 : index * 4099;
}

static void add_to_sum(void *sum, uint64_t address)
{
    *(uint64_t *)sum += address + 1;
}

START_TEST(address_set_agrees_with_an_array)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    OWNED(address_set) *set = address_set_new();
    bool present[CANDIDATES] = {false};
    unsigned disagreements = 0;
    for (int step = 0; step < 100000; step++) {
        int index = g_rand_int_range(random, 0, CANDIDATES);
        bool adds = g_rand_boolean(random);
        disagreements += address_set_contains(set, candidate(index)) != present[index];
        bool changed = (adds ? address_set_add : address_set_remove)(set, candidate(index));
        disagreements += changed != (adds != present[index]);
        present[index] = adds;
    }
    ck_assert_uint_eq(disagreements, 0);

    uint64_t sum = 0, expected = 0;
    address_set_foreach(set, add_to_sum, &sum);
    for (int index = 0; index < CANDIDATES; index++)
        expected += present[index] ? candidate(index) + 1 : 0;
    ck_assert_uint_eq(sum, expected);
}
END_TEST

START_TEST(range_map_agrees_with_an_array)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    OWNED(range_map) *map = range_map_new(sizeof(uint32_t));
    uint32_t model[MODEL_SIZE] = {0};
    for (uint32_t step = 1; step <= 2000; step++) {
        uint64_t start = g_rand_int_range(random, 0, MODEL_SIZE - 60);
        uint64_t end = start + g_rand_int_range(random, 0, 60);
        bool refill = start < end && g_rand_boolean(random);
        range_map_cut(map, start, end, remove_from_model, model);
        if (refill)
            *(uint32_t *)range_map_add(map, start, end) = step;
        for (uint64_t at = start; at < end; at++) {
            g_assert_cmpuint(model[at], ==, 0);
            model[at] = refill ? step : 0;
        }
        assert_same_ranges(map, model);
    }
}
END_TEST

/* A command line, and either "OUTPUT|JSON|OPERANDS" or the end of its error. */
static const char *const COMMAND_LINES[][2] = {
    {"", "|0|"},
    {"-o out --json app", "out|1|app"},
    {"--output=\xff app", "\xff|0|app"},
    {"app --json -o x -- y", "|0|app --json -o x -- y"},
    {"--json -- -app -- --json", "|1|-app -- --json"},
    {"-- app", "|0|app"},
    {"-- -- app", "|0|-- app"},
    {"--json --", "|1|"},
    {"-o app app app", "app|0|app app"},
    {"-o -- app", "--|0|app"},
    {"- x", "|0|- x"},
    {"--ouptut=x", "did you mean --output?"},
    {"--JSON", "did you mean --json?"},
    {"--threshold 1", "did you mean --memory-threshold?"},
    {"--frobnicate", "--frobnicate; see 'memtrace test --help'"},
    {"-z", "-z; see 'memtrace test --help'"},
    {"-o", "-o; see 'memtrace test --help'"},
};

START_TEST(command_lines_are_parsed)
{
    g_autofree char *output = NULL, *threshold = NULL;
    gboolean json = FALSE;
    const GOptionEntry entries[] = {VALUE_OPTION("output", 'o', &output, "DIR", ""),
                                    VALUE_OPTION("memory-threshold", 0, &threshold, "SIZE", ""),
                                    FLAG_OPTION("json", 0, &json, "")};
    OWNED(option_parser) *parser = option_parser_new("test", "APP", "");
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));

    g_autofree char *line = g_strconcat("test ", COMMAND_LINES[_i][0], NULL);
    g_auto(GStrv) argv = g_strsplit(g_strchomp(line), " ", -1);
    g_autoptr(GError) error = NULL;
    char **operands = option_parser_run(parser, argv, &error);
    if (!operands) {
        ck_assert_msg(g_str_has_suffix(error->message, COMMAND_LINES[_i][1]), "%s", error->message);
        return;
    }
    g_autofree char *joined = g_strjoinv(" ", operands);
    g_autofree char *result = g_strdup_printf("%s|%d|%s", output ? output : "", json, joined);
    ck_assert_str_eq(result, COMMAND_LINES[_i][1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, numbers_are_parsed_or_refused_by_name, 0, G_N_ELEMENTS(PARSED));
    tcase_add_test(tests, sizes_are_formatted);
    tcase_add_test(tests, printable_text_is_inert);
    tcase_add_test(tests, layers_are_parsed);
    tcase_add_loop_test(tests, address_map_agrees_with_an_array, 0, 4);
    tcase_add_loop_test(tests, address_set_agrees_with_an_array, 0, 2);
    tcase_add_loop_test(tests, range_map_agrees_with_an_array, 0, 3);
    tcase_add_loop_test(tests, command_lines_are_parsed, 0, G_N_ELEMENTS(COMMAND_LINES));
}
