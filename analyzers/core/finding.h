/* What a finding is about. The page puts them in this order. */
#pragma once

enum finding_kind {
    FINDING_INCOMPLETE,
    FINDING_FAILURE,
    FINDING_CORRUPTION,
    FINDING_LEAK,
    FINDING_POSSIBLE_LEAK,
    FINDING_RANK,
    FINDING_WASTE,
    FINDING_PEAK,
    FINDING_LEFT,
    FINDING_OTHER,
    FINDING_RESIDENT,
    FINDING_NOTE,
};
