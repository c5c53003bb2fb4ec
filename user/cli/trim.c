/*
 * `memtrace trim-session SESSION BYTES NANOSECONDS`, which the collector runs under --keep. Its
 * answer is as collect/trimmer.h says.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/sudo_user.h"
#include "base/units.h"
#include "checkpoint/trim.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "collect/trimmer.h"

int trim_session_main(char **argv)
{
    g_autoptr(GError) error = NULL;
    struct keep keep;
    uint64_t needed;
    sudo_user_files_begin();
    if ((g_strv_length(argv) == 4 || failure(&error, "this command is for the collector alone")) &&
        parse_count(argv[2], 0, UINT64_MAX, &keep.size, &error) &&
        parse_count(argv[3], 0, UINT64_MAX, &keep.duration, &error) &&
        session_trim(argv[1], keep, &needed, &error)) {
        printf(TRIMMED "%" PRIu64, needed);
        return EXIT_SUCCESS;
    }
    fputs(error->message, stdout);
    return EXIT_BAD_INPUT;
}
