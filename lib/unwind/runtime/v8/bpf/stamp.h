/*
 * Stamps a function. The reader does so at the sample, and the walker again once it has read the names, which
 * count only if the two agree. Freed objects keep their bytes, so a function can look whole while another
 * string has taken the place of its name.
 */
#pragma once

#include "lib/source/bpf/programs/walker.h"
#include "lib/unwind/runtime/v8/bpf/types.h"

#define V8_INLINE static inline __attribute__((always_inline))
#define V8_NO_SCRIPT (1ULL << 63)

enum {
    V8_DEBUG_SCRIPT = 24,
    V8_SCOPE_LOCAL_COUNT = 24,
    V8_SCOPE_MOST_LISTED_NAMES = 75,
    V8_SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    V8_SCOPE_HAS_NAME = 3 << 12,
    V8_SCOPE_HAS_INFERRED_NAME = 1 << 14,
    V8_HASH_IS_ABSENT = 1,
};

/* Zero it but for @layout. It then describes the function that was stamped last. */
struct v8_stamper {
    struct v8_watch layout;
    struct v8_stamp stamp;
    struct v8_shared shared;
    __u64 name, inferred_name; /* Either may be no string. */
    __u64 after_names;         /* In its scope. */

    __u64 script_holder, script_seal;
    bool has_script;
    struct v8_script script;
    __u64 buffer[5];
};

/* Gives 0xffff on failure. In the midst of a collection, an object may hold the address of its copy. */
V8_INLINE __u16 v8_type_of(const struct walker *walker, __u64 object)
{
    __u64 map = v8_is_object(object) ? walker_word(walker, object - 1) : 0;
    if (map && !(map & 7))
        map = walker_word(walker, map);
    __u16 type;
    return v8_is_object(map) && walker_read(walker, &type, sizeof(type), map - 1 + V8_MAP_TYPE) ? type
                                                                                                : 0xffff;
}

static __noinline __u64 v8_seal_string(const struct walker *walker, struct v8_stamper *stamper, __u64 string)
{
    __u64 seal = v8_is_object(string) ? walker_word(walker, string + 7) : 0, length = seal >> 32;
    if (!(seal & V8_HASH_IS_ABSENT) || v8_type_of(walker, string) & V8_STRING_SHAPE_MASK)
        return seal;
    __u64 *words = stamper->buffer;
    walker_read(walker, words, 4 * sizeof(*words), string - 1 + V8_STRING_BODY);
    for (__u64 i = 0; i < 4; i++)
        seal = v8_mix(seal, i * sizeof(*words) < length ? words[i] : 0);
    return seal;
}

V8_INLINE void v8_read_script(const struct walker *walker, struct v8_stamper *stamper)
{
    __u64 script = stamper->script_holder = stamper->shared.script;
    __u16 type = v8_type_of(walker, script);
    if (type == stamper->layout.debug_type) {
        script = walker_word(walker, script - 1 + V8_DEBUG_SCRIPT);
        type = v8_type_of(walker, script);
    }
    stamper->has_script = type == stamper->layout.script_type &&
                          walker_read(walker, &stamper->script, sizeof(stamper->script), script - 1);
    if (stamper->has_script)
        stamper->script_seal = v8_mix(v8_seal_string(walker, stamper, stamper->script.name),
                                      v8_seal_string(walker, stamper, stamper->script.source));
}

/* In a ScopeInfo, the names follow two lists of the variables that closures use. */
V8_INLINE void v8_read_scope(const struct walker *walker, struct v8_stamper *stamper)
{
    __u64 scope = stamper->shared.scope - 1, *words = stamper->buffer;
    walker_read(walker, words, V8_SCOPE_LOCAL_COUNT + sizeof(*words), scope);
    __u32 flags = (__u32)(words[1] >> (stamper->layout.scope_flags_shift & 32));
    __u64 locals = words[V8_SCOPE_LOCAL_COUNT / sizeof(*words)] >> 32;
    __u64 skipped =
        (locals < V8_SCOPE_MOST_LISTED_NAMES ? locals : 1) + locals + !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE);
    stamper->after_names = scope + stamper->layout.scope_variables + skipped * sizeof(*words);
    walker_read(walker, words, 3 * sizeof(*words), stamper->after_names);
    if (flags & V8_SCOPE_HAS_NAME) {
        stamper->name = words[0];
        stamper->after_names += 2 * sizeof(*words);
    }
    if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
        stamper->inferred_name = flags & V8_SCOPE_HAS_NAME ? words[2] : words[0];
        stamper->after_names += sizeof(*words);
    }
}

V8_INLINE __u64 v8_identity(const struct v8_shared *middle, __u64 script_id)
{
    return ~V8_NO_SCRIPT & v8_mix(v8_mix(0, script_id | middle->literal_id), middle->counts << 16);
}

/* Returns false if @shared is no SharedFunctionInfo. */
V8_INLINE bool v8_stamp_function(const struct walker *walker, struct v8_stamper *stamper, __u64 shared)
{
    const struct v8_shared *middle = &stamper->shared;
    if (v8_type_of(walker, shared) != stamper->layout.shared_type ||
        !walker_read(walker, &stamper->shared, sizeof(*middle), shared - 1 + stamper->layout.shared_middle))
        return false;
    if (middle->script != stamper->script_holder)
        v8_read_script(walker, stamper);
    stamper->name = stamper->inferred_name = 0;
    if (!stamper->has_script) {
        stamper->name = middle->scope;
        stamper->stamp.identity = V8_NO_SCRIPT | v8_mix(v8_mix(0, middle->scope), middle->data);
    } else {
        stamper->stamp.identity = v8_identity(middle, stamper->script.id);
        if (middle->literal_id)
            v8_read_scope(walker, stamper);
    }
    __u64 seal = v8_seal_string(walker, stamper, stamper->name);
    seal = v8_mix(seal, v8_seal_string(walker, stamper, stamper->inferred_name));
    stamper->stamp.seal = v8_digest(v8_mix(seal, stamper->has_script ? stamper->script_seal : 0));
    return true;
}
