/* What is added to a closed session when the OOM killer ends a process that had been left. */
#pragma once

/*
 * A key of RECORD_INFO, which follows RECORD_END; that is then repeated. Its value is "PID CAUSE
 * DOUBTFUL LIMIT BYTES", as in struct image_end_record and with what the process last had; or
 * empty.
 * CAUSE is 0 if it was about to fill memtrace's own cgroup, and memtrace saw no more.
 */
#define INFO_LATE_KILL "oom.late"
