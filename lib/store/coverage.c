#include "lib/store/coverage.h"

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}

size_t coverage_join(struct span *spans, size_t count)
{
    if (!count)
        return 0;
    qsort(spans, count, sizeof(*spans), compare_starts);
    struct span *last = spans;
    for (size_t i = 1; i < count; i++)
        if (spans[i].start - last->end > COVERAGE_SLACK)
            *++last = spans[i];
        else if (spans[i].end > last->end)
            last->end = spans[i].end;
    return (size_t)(last - spans) + 1;
}
