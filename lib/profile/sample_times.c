/*
 * A sample is two varints: its step in time with a sign bit, and its row with a bit that says whether it
 * weighs other than the last one did. If so, a varint of its count follows, and its values as they are.
 */
#include "lib/profile/sample_times.h"

#include "lib/base/clock.h"

enum {
    MAX_VARINT_BYTES = 10,
    MAX_SAMPLE_BYTES = 3 * MAX_VARINT_BYTES + PROFILE_MAX_VALUES * sizeof(double),
};

void sample_times_deinit(struct sample_times *times)
{
    vector_deinit(&times->bytes);
    *times = (struct sample_times){0};
}

static uint8_t *put_varint(uint8_t *end, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *end++ = (uint8_t)(number | 0x80);
    *end++ = (uint8_t)number;
    return end;
}

static int64_t nearest_milliseconds(int64_t time)
{
    return time / MILLISECOND + time % MILLISECOND / (MILLISECOND / 2);
}

void sample_times_add(struct sample_times *times, const struct timed_sample *sample, size_t max_bytes)
{
    if (!times->bytes.count)
        times->origin = sample->time;
    int64_t time = nearest_milliseconds(sample->time - times->origin), step = time - times->last.time;
    size_t value_bytes = times->value_count * sizeof(double);
    bool differs =
        sample->count != times->last.count || memcmp(sample->values, times->last.values, value_bytes) != 0;
    uint8_t code[MAX_SAMPLE_BYTES];
    uint8_t *end = put_varint(code, (uint64_t)llabs(step) << 1 | (step < 0));
    end = put_varint(end, (uint64_t)sample->row << 1 | differs);
    if (differs)
        end = mempcpy(put_varint(end, sample->count), sample->values, value_bytes);

    size_t size = (size_t)(end - code), at = times->bytes.count;
    if (times->untimed || at + size > max_bytes) {
        times->untimed += sample->count;
        return;
    }
    vector_resize(&times->bytes, at + size);
    memcpy(times->bytes.items + at, code, size);
    times->last.time = time;
    times->last.count = sample->count;
    memcpy(times->last.values, sample->values, value_bytes);
}

struct sample_times_reader sample_times_read(const struct sample_times *times)
{
    return (struct sample_times_reader){
        times, cursor_over(times->bytes.items, times->bytes.count), {.time = times->origin}};
}

const struct timed_sample *sample_times_next(struct sample_times_reader *reader)
{
    if (!reader->rest.left)
        return NULL;
    struct timed_sample *sample = &reader->sample;
    uint64_t step = cursor_uleb128(&reader->rest), row = cursor_uleb128(&reader->rest);
    sample->time += (int64_t)(step >> 1) * (step & 1 ? -MILLISECOND : MILLISECOND);
    sample->row = row >> 1;
    if (row & 1) {
        sample->count = cursor_uleb128(&reader->rest);
        for (size_t i = 0; i < reader->times->value_count; i++) {
            uint64_t bits = cursor_u64(&reader->rest);
            memcpy(&sample->values[i], &bits, sizeof(bits));
        }
    }
    return sample;
}
