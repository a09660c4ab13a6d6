#include "symbolize/problem.h"

#define USE_ADDR2LINE "Look its addresses up with smolder addr2line, which has no such limit."

struct problem_text debug_problem_text(enum debug_problem problem)
{
    static const struct problem_text texts[DEBUG_PROBLEMS] = {
        [DEBUG_FINE] = {"", ""},
        [DEBUG_DAMAGED] = {"its DWARF is damaged, so lines and inlined frames are missing",
                           "Rebuild it, or reinstall its debug package."},
        [DEBUG_TOO_LARGE] = {"its DWARF does not fit in memory, so lines and inlined frames are missing",
                             "Unpack its debug file with objcopy --decompress-debug-sections."},
        [DEBUG_LACKS_SPLIT] = {"a .dwo file is missing or from another build, so inlined frames are missing",
                               "Put its .dwo files beside it, or in a folder named with --debug-dir."},
        [DEBUG_LACKS_SHARED] = {"the dwz file that its DWARF refers to is missing, so inlined frames are too",
                                "Install the package with that file, or name its folder with --debug-dir."},
        [DEBUG_HELPER_DIED] = {"the symbol helper crashed or ran out of memory on it, so detail is missing",
                               "Check the file with readelf -w. " USE_ADDR2LINE},
        [DEBUG_HELPER_TIMED_OUT] = {"the symbol helper ran out of time on it, so detail is missing",
                                    USE_ADDR2LINE},
        [DEBUG_HELPER_UNAVAILABLE] =
            {"the symbol helper did not start, so there is no DWARF or demangling",
             "Check that /proc is mounted and that the limit on processes has room."},
    };
    return texts[problem];
}
