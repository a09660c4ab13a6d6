/*
 * What Ruby's reader and the code that names its frames share: the VM's structures on 64-bit machines, the
 * list that goes into a sample, and the stamps that tell whether a later read still sees the same function.
 */
#pragma once

#include "lib/source/bpf/programs/walker.h"
#include "lib/unwind/runtime/thread_local_place.h"

#define RUBY_READER_TAG 0x3130205942555223ULL
#define RUBY_INLINE static inline __attribute__((always_inline))

enum {
    RUBY_MAX_FRAMES = 576,
    RUBY_STAMPED_WORDS = 8, /* Of the end of a text, where names that are made in a loop differ. */
    RUBY_POSITION_BITS = 24,
};

/* In an object's flags. */
enum {
    RUBY_TYPE_MASK = 0x1f,
    RUBY_CLASS = 0x02,
    RUBY_MODULE = 0x03,
    RUBY_STRING = 0x05,
    RUBY_ARRAY = 0x07,
    RUBY_INTERNAL_MASK = 0xf01f,
    RUBY_SPECIAL_VARIABLES = 0x201a,
    RUBY_METHOD_ENTRY = 0x601a,
    RUBY_SEQUENCE = 0x701a,
    RUBY_STRING_IS_APART = 1 << 13,
    RUBY_ARRAY_IS_EMBEDDED = 1 << 13,
};

/* What differs between versions. Offsets are in bytes. */
struct ruby_layout {
    __u16 frame_size;
    __u16 has_small_slots; /* Every object takes 40 bytes, so an embedded string's length is in its flags. */
    __u16 line_table;      /* In an instruction sequence's body. */
    __u16 singleton_flag;
    __u16 class_identity; /* Of a word that tells a class from a later one in its slot. */
    __u16 class_path;     /* This and the next are 0 where they are hidden instance variables. */
    __u16 attached_object;
    __u16 has_zjit;
};

struct ruby_watch {
    struct thread_local_place context;
    __u64 loop; /* Its address stands for the whole watch in a sample. */
    struct ruby_layout layout;
};

/* The start of a string or an array. */
struct ruby_object {
    __u64 flags, class_object, length, text, items;
};

/* The start of rb_iseq_constant_body. Unlike the sequence that owns it, the collector never moves it. */
struct ruby_body {
    __u32 type, size;
    __u64 code, parameters[6], path, base_label, label;
    __s32 first_line; /* A tagged integer in 3.1. */
    __u32 unused;
};

struct ruby_method_entry {
    __u64 flags, defined_class, definition, called_id, owner;
};

/* In a listed frame's flags. */
enum {
    RUBY_ENTERED_FROM_C = 1,
    RUBY_IN_C = 2,
    RUBY_BLOCK_AS_METHOD = 4,
};

struct ruby_frame {
    __u64 body, method; /* Either may be 0. */
    __u32 code_stamp, path_stamp, method_stamp;
    __u32 position : RUBY_POSITION_BITS; /* Of the next instruction, in words, or 0. */
    __u32 flags : 8;
};

enum ruby_outcome {
    RUBY_BROKEN,
    RUBY_WHOLE,
    RUBY_CUT,
};

struct ruby_capture {
    __u64 tag, loop;
    __u64 handler; /* The innermost of the VM's exception handlers, which is on the C stack that it uses. */
    __u32 outcome, count;
    /* The frames follow, innermost first. */
};

struct ruby_span {
    __u64 address, length;
};

RUBY_INLINE struct ruby_span ruby_text_of(const struct ruby_layout *layout, const struct ruby_object *string,
                                          __u64 address)
{
    if (string->flags & RUBY_STRING_IS_APART)
        return (struct ruby_span){string->text, string->length};
    if (layout->has_small_slots)
        return (struct ruby_span){address + offsetof(struct ruby_object, length), string->flags >> 14 & 0x1f};
    return (struct ruby_span){address + offsetof(struct ruby_object, text), string->length};
}

/* Its length is in items. */
RUBY_INLINE struct ruby_span ruby_items_of(const struct ruby_layout *layout, const struct ruby_object *array,
                                           __u64 address)
{
    if (!(array->flags & RUBY_ARRAY_IS_EMBEDDED))
        return (struct ruby_span){array->items, array->length};
    return (struct ruby_span){address + offsetof(struct ruby_object, length),
                              array->flags >> 15 & (layout->has_small_slots ? 0x3 : 0x7f)};
}

RUBY_INLINE __u64 ruby_mix(__u64 stamp, __u64 word)
{
    stamp = (stamp ^ word) * 0x9e3779b97f4a7c15ULL;
    return stamp ^ stamp >> 32;
}

/* A text's @tail is padded with zeroes. */
RUBY_INLINE __u32 ruby_text_stamp(__u64 seed, __u64 length, const __u64 *tail)
{
    __u64 stamp = ruby_mix(seed, length);
    for (int i = 0; i < RUBY_STAMPED_WORDS; i++)
        stamp = ruby_mix(stamp, tail[i]);
    return (__u32)stamp;
}

/* For a constant in a page that the process has not touched since it forked, which BPF cannot read. */
RUBY_INLINE __u32 ruby_unread_text_stamp(__u64 seed, struct ruby_span text)
{
    return (__u32)ruby_mix(ruby_mix(seed, text.length), text.address);
}

/* The seed of its label's stamp. */
RUBY_INLINE __u64 ruby_body_seed(const struct ruby_body *body)
{
    return ruby_mix(ruby_mix(0, body->code), (__u64)body->size << 32 | (__u32)body->first_line);
}

RUBY_INLINE __u32 ruby_method_stamp(const struct ruby_method_entry *method, __u64 owner_identity)
{
    __u64 stamp = ruby_mix(ruby_mix(ruby_mix(0, method->definition), method->called_id), method->owner);
    return (__u32)ruby_mix(stamp, owner_identity);
}
