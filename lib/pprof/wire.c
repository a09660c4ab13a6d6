#include "lib/pprof/wire.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5,
};

void wire_write_number(struct sink *sink, enum pprof_field field, uint64_t value)
{
    if (!value)
        return;
    sink_uleb128(sink, field << 3 | WIRE_VARINT);
    sink_uleb128(sink, value);
}

void wire_write_bytes(struct sink *sink, enum pprof_field field, const void *bytes, size_t size)
{
    sink_uleb128(sink, field << 3 | WIRE_BYTES);
    sink_uleb128(sink, size);
    sink_write(sink, bytes, size);
}

void wire_write_message(struct sink *sink, enum pprof_field field, struct sink *message)
{
    wire_write_bytes(sink, field, message->bytes, message->length);
    message->length = 0;
}

bool wire_read_field(struct cursor *message, struct wire_field *field)
{
    if (!message->left)
        return false;
    uint64_t key = cursor_uleb128(message), type = key & 7;
    *field = (struct wire_field){.number = key >> 3, .is_bytes = type == WIRE_BYTES};
    if (type == WIRE_VARINT)
        field->value = cursor_uleb128(message);
    else if (type == WIRE_BYTES)
        field->bytes = cursor_slice(message, cursor_uleb128(message));
    else if (type == WIRE_FIXED_64 || type == WIRE_FIXED_32)
        field->value = cursor_unsigned(message, type == WIRE_FIXED_64 ? 8 : 4);
    else
        cursor_fail(message);
    if (!field->number)
        cursor_fail(message);
    return !message->failed;
}

bool wire_read_numbers(struct cursor message, uint64_t *values, size_t count)
{
    memset(values, 0, count * sizeof(*values));
    for (struct wire_field field; wire_read_field(&message, &field);)
        if (field.number < count)
            values[field.number] = field.value;
    return !message.failed;
}
