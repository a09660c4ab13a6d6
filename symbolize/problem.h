/* Why a module's debug data is of no use, in whole or in part. Its symbols still give names. */
#pragma once

enum debug_problem {
    DEBUG_FINE,
    DEBUG_DAMAGED,
    DEBUG_TOO_LARGE,
    DEBUG_LACKS_SPLIT,
    DEBUG_LACKS_SHARED,
    DEBUG_HELPER_DIED,
    DEBUG_HELPER_TIMED_OUT,
    DEBUG_HELPER_UNAVAILABLE,
    DEBUG_PROBLEMS,
};

struct problem_text {
    const char *cause, *remedy;
};

struct problem_text debug_problem_text(enum debug_problem problem);
