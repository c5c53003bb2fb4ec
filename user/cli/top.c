/* `memtrace top`: a recording with a live view. */
#include "top/top.h"
#include "base/log.h"
#include "base/name_set.h"
#include "base/units.h"
#include "cli/collect.h"
#include "cli/commands.h"
#include "cli/table_options.h"

#define MIN_INTERVAL (100 * NS_PER_MS)

static bool parse_interval(const char *text, uint64_t *interval, GError **error)
{
    return parse_seconds(text, interval, error) &&
           (*interval >= MIN_INTERVAL || failure(error, "give at least 0.1 seconds"));
}

int top_main(char **argv)
{
    OWNED(option_parser) *parser = option_parser_new(
        "top", COLLECT_OPERANDS,
        "Shows a program's memory live, with its largest and its fastest-growing stacks.");
    g_autofree char *interval = NULL;
    g_autofree char *order = NULL;
    gboolean is_batch = FALSE;
    OWNED_FRAME_RULES rules = {0};
    const GOptionEntry entries[] = {
        VALUE_OPTION("interval", 0, &interval, "SECONDS", "Time between updates (1)"),
        VALUE_OPTION("sort", 0, &order, "ORDER", "live, growth, rate or blocks (live)"),
        FLAG_OPTION("batch", 'b', &is_batch, "Print plain frames, as without a terminal"),
        FRAME_RULE_OPTIONS(rules),
    };
    option_parser_add(parser, entries, G_N_ELEMENTS(entries));
    OWNED(collect_command) *collect = collect_command_new(parser, false);
    struct collect_options *collect_options = collect_command_options(collect);
    collect_options->takes_snapshots = false;

    g_autoptr(GError) error = NULL;
    struct top_options options = {.interval = NS_PER_SECOND, .frame_rules = &rules};
    bool is_parsed =
        collect_command_parse(collect, parser, argv, &error) &&
        frame_rules_prepare(&rules, &error) &&
        (!interval ||
         option_ok("--interval", parse_interval(interval, &options.interval, &error), &error)) &&
        (!order ||
         option_ok("--sort", name_parse(order, ORDER_NAMES, &options.order, &error), &error));
    options.is_batch = is_batch;
    options.is_launching = collect_options->program;
    OWNED(top) *top = is_parsed ? top_new(&options, &error) : NULL;
    if (!top) {
        log_error("%s", error->message);
        return EXIT_OWN_FAILURE;
    }
    collect_options->live_consumer = top_live_consumer(top);
    return collect_command_run(collect, false, NULL);
}
