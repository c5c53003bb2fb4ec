/* The parsers of short texts. Each that refuses one must say why. */
#include "base/text.h"
#include "base/name_set.h"
#include "base/units.h"
#include "binary/demangle.h"
#include "cli/collect.h"
#include "collect/options/device_filter.h"
#include "collect/options/step_list.h"
#include "collect/probes/runtimes/signature.h"
#include "collect/probes/table.h"
#include "output/export/choice.h"
#include "replay/suppressions.h"
#include "session/analyses.h"
#include "tests/fuzz/fuzz.h"

static bool explained(bool is_taken, GError **error)
{
    g_assert_true(is_taken ? !*error : *error && *(*error)->message);
    g_clear_error(error);
    return is_taken;
}

/* A name, and then the file. */
static void run_suppressions(struct input input)
{
    struct input name;
    if (!input_piece(&input, &name))
        return;
    GError *error = NULL;
    g_autofree char *text = input_text(name), *contents = input_text(input);
    OWNED(suppressions) *suppressions = suppressions_new();
    if (explained(suppressions_parse(suppressions, contents, input.size, &error), &error))
        suppressions_match(suppressions, text);
}

const struct fuzz_target suppressions_target = {
    run_suppressions,
    .texts = TEXTS("a::b(int)" SEPARATOR "# note\nleak:^a*(int)$\r\n\n  LEAK: libc.so\n",
                   "main" SEPARATOR "\xef\xbb\xbfleak:m*i*\nrace:x\n{\nfun:malloc\n}\n",
                   "main" SEPARATOR "\xff\xfeleak")};

static void parse_value(char *value)
{
    GError *error = NULL;
    uint64_t number;
    unsigned set;
    struct choice choice;
    if (explained(parse_size(value, &number, &error), &error))
        g_assert_true(*SIZE_TEXT(number) && *COUNT_TEXT(number));
    explained(parse_seconds(value, &number, &error), &error);
    explained(name_set_parse(value, ANALYSIS_NAMES, &set, &error), &error);
    explained(choice_parse(&(struct choice_options){.layer = value}, &choice, &error), &error);
    explained(choice_parse(&(struct choice_options){.pid = value}, &choice, &error), &error);
    explained(choice_parse(&(struct choice_options){.measure = value}, &choice, &error), &error);
}

/* The arguments of `collect`, one on each line. The last is also a value for the other commands. */
static void run_options(struct input input)
{
    g_autofree char *text = input_text(input), *lines = g_strconcat("collect\n", text, NULL);
    g_auto(GStrv) words = g_strsplit(lines, "\n", -1);
    for (char **word = words; *word; word++)
        if (g_str_has_prefix(*word, "--help") ||
            (**word == '-' && (*word)[1] != '-' && strpbrk(*word, "h?")))
            return; /* it would exit */
    parse_value(words[g_strv_length(words) - 1]);

    GError *error = NULL;
    OWNED(option_parser) *parser = option_parser_new("collect", "", "");
    OWNED(collect_command) *command = collect_command_new(parser, true);
    if (!explained(collect_command_parse(command, parser, words, &error), &error))
        return;
    const struct collect_options *options = collect_command_options(command);
    device_filter_passes(options->devices, "cuda:1");
    if (options->steps)
        step_list_holds(options->steps, 6);
    OWNED(probe_table) *table = options->probes ? probe_table_new(options, &error) : NULL;
    explained(table || !options->probes, &error);
}

const struct fuzz_target options_target = {
    run_options,
    .texts =
        TEXTS("--probe=alloc:lib.so:get,size=arg1,count=arg2,ptr=*arg3,status=ret,layer=pool",
              "--probe=alloc:get,size=arg1,ptr=ret\n--probe=free:put,ptr=arg1\n1.5G",
              "--watch=symbol=a::b,offset=8,length=4k\n--watch=alloc=f(int, int)\n0.25s",
              "--watch=aten::mul:0,aten::add,full-content\n--steps=2,5-7\nleaks,decompose",
              "--layers=heap,pool\n--device=cpu,cuda:1,2\n--events=access\n--level=0,1\nlive-count",
              "--call-stack=c:20,python\n--memory-threshold=4 KiB\n--sample-interval=1M\nall",
              "--trace=access\n--max-accesses=1,000\n--allocated-by=f\n--engine=ptrace\n--\nheap",
              "-p\n12\n-d\n1.5\n--buffer-size=1m\n--collect-mode=deferred\n--analysis=leaks",
              "--treshold=1")};

/* A symbol or a kernel's name, and then what a user types for it. */
static void run_names(struct input input)
{
    struct input symbol;
    if (!input_piece(&input, &symbol))
        return;
    g_autofree char *mangled = input_text(symbol), *typed = input_text(input);
    g_autofree char *name = name_demangle(mangled), *printable = text_printable(name);
    g_assert_true(g_utf8_validate(printable, -1, NULL));
    name_means(typed, name);
    enum parameter_kind kinds[4];
    size_t count;
    signature_parse(name, kinds, G_N_ELEMENTS(kinds), &count);
}

const struct fuzz_target names_target = {
    run_names, .texts = TEXTS("_ZN4shop5saxpyIfEEvifPKT_PS1_.cold" SEPARATOR "saxpy",
                              "_RNvCs1_5crate4grow" SEPARATOR "crate::grow",
                              "k<(a)1>(long, s<int, {b}>, dim3, void (*)(int))" SEPARATOR "k",
                              "\033[0m\xe2\x80\xae\xe2\x80\xac\xff")};
