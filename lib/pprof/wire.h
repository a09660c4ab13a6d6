/* The protobuf wire format, and the field numbers of profile.proto. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/sink.h"

enum pprof_field {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,

    PPROF_TYPE_NAME = 1,
    PPROF_TYPE_UNIT = 2,

    PPROF_SAMPLE_LOCATIONS = 1,
    PPROF_SAMPLE_VALUES = 2,
    PPROF_SAMPLE_LABEL = 3,

    PPROF_LABEL_KEY = 1,
    PPROF_LABEL_TEXT = 2,
    PPROF_LABEL_NUMBER = 3,

    PPROF_ID = 1, /* Of a mapping, a location or a function. */

    PPROF_MAPPING_START = 2,
    PPROF_MAPPING_LIMIT = 3,
    PPROF_MAPPING_OFFSET = 4,
    PPROF_MAPPING_PATH = 5,
    PPROF_MAPPING_BUILD_ID = 6,
    PPROF_MAPPING_HAS_FUNCTIONS = 7,
    PPROF_MAPPING_HAS_FILES = 8,
    PPROF_MAPPING_HAS_LINES = 9,
    PPROF_MAPPING_HAS_INLINES = 10,

    PPROF_LOCATION_MAPPING = 2,
    PPROF_LOCATION_ADDRESS = 3,
    PPROF_LOCATION_LINE = 4,

    PPROF_LINE_FUNCTION = 1,
    PPROF_LINE_NUMBER = 2,

    PPROF_FUNCTION_NAME = 2,
    PPROF_FUNCTION_SYSTEM_NAME = 3,
    PPROF_FUNCTION_FILE = 4,
    PPROF_FUNCTION_FRAME_KIND = 1000, /* Ours, which other readers skip: kind + 256 * flags. */
};

struct wire_field {
    uint64_t number;
    bool is_bytes;
    uint64_t value;      /* 0 if @is_bytes. */
    struct cursor bytes; /* Empty if not. */
};

/* Leaves out a zero, which is what readers assume. */
void wire_write_number(struct sink *sink, enum pprof_field field, uint64_t value);
void wire_write_bytes(struct sink *sink, enum pprof_field field, const void *bytes, size_t size);

/* Writes what the memory sink @message holds, and empties it. */
void wire_write_message(struct sink *sink, enum pprof_field field, struct sink *message);

/* Returns false at the end of @message, which has failed if it is malformed. */
bool wire_read_field(struct cursor *message, struct wire_field *field);

/* Reads the numeric fields of @message into @values, by field number. Returns false if it is malformed. */
bool wire_read_numbers(struct cursor message, uint64_t *values, size_t count);
