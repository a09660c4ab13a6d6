#include "daemon/pipeline/unsaved_window.h"

#include "daemon/pipeline/heap_profile.h"
#include "lib/base/scope.h"
#include "lib/profile/merge.h"
#include "lib/profile/timing.h"

#define NAME "an unsaved window"

static const struct smol_selection everything = {.keep_times = true, .sample_times = true};

struct unsaved_window unsaved_window_adopt(struct profile *profile)
{
    return (struct unsaved_window){profile_extent(profile), profile->rows.count > 0, .profile = profile};
}

static struct unsaved_window packed_as(const struct profile *profile, const char *bytes, size_t size)
{
    return (struct unsaved_window){profile_extent(profile), profile->rows.count > 0,
                                   .bytes = memory_copy(bytes, size), .size = size};
}

struct unsaved_window unsaved_window_pack(const struct profile *profile)
{
    SCOPED(sink_deinit) struct sink content;
    sink_init_memory(&content);
    smol_write(profile, &content);
    return packed_as(profile, content.bytes, content.length);
}

struct error *unsaved_window_from_file(const char *bytes, size_t size, const char *path,
                                       struct unsaved_window *window)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    TRY(smol_read(bytes, size, path, &everything, &profile));
    if (profile.spans.count != 1)
        return error_create("%s does not hold one window", path);
    *window = packed_as(&profile, bytes, size);
    return NULL;
}

void unsaved_window_deinit(struct unsaved_window *window)
{
    profile_destroy(TAKE(window->profile));
    free(TAKE(window->bytes));
}

void unsaved_list_deinit(struct unsaved_list *list)
{
    vector_for_each (window, list)
        unsaved_window_deinit(window);
    vector_deinit(list);
}

const struct profile *unsaved_window_unpack(const struct unsaved_window *window, struct profile *scratch)
{
    if (window->profile)
        return window->profile;
    /* These bytes were written or checked here, and have not left memory since. */
    error_destroy(smol_read(window->bytes, window->size, NAME, &everything, scratch));
    return scratch;
}

struct unsaved_window unsaved_window_copy(const struct unsaved_window *window,
                                          const struct smol_selection *selection)
{
    struct unsaved_window copy = *window;
    if (!window->profile) {
        copy.bytes = memory_copy(window->bytes, window->size);
        return copy;
    }
    copy.profile = profile_create();
    copy.profile->times.is_kept = selection->sample_times;
    profile_merge_within(copy.profile, window->profile, true,
                         selection->exact ? selection->range : (struct span){0});
    copy.span = profile_extent(copy.profile);
    return copy;
}

struct error *unsaved_window_read(const struct unsaved_window *copy, const struct smol_selection *selection,
                                  struct profile *profile)
{
    if (!copy->profile)
        return smol_read(copy->bytes, copy->size, NAME, selection, profile);
    profile_merge(profile, copy->profile, selection->keep_times);
    return NULL;
}
