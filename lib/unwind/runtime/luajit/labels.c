#include "lib/unwind/runtime/luajit/labels.h"

#include "lib/base/clock.h"
#include "lib/unwind/runtime/luajit/search.h"

/* A page takes about 2 microseconds, so a search stalls the collector for some 20 ms at the most. */
enum {
    PAGES_PER_SEARCH = 10000,
    PAGES_OF_CREDIT = 40000,
    PAGES_PER_SECOND = 1000,
    MEMORY_BUDGET = 8 << 20,
};

static struct lua_label *find_label(const struct lua_labels *labels, const struct lua_frame *frame)
{
    struct lua_label *label = lua_label_map_get(&labels->by_prototype, frame->prototype);
    return label && label->stamp == frame->stamp ? label : NULL;
}

const char *lua_labels_find(const struct lua_labels *labels, const struct lua_frame *frame)
{
    const struct lua_label *label = find_label(labels, frame);
    return label ? label->text : NULL;
}

static void add_sighting(void *context, const struct lua_sighting *sighting)
{
    struct lua_labels *labels = context;
    const struct lua_function_copy *function = sighting->function;
    struct lua_label *label = lua_label_map_put(&labels->by_prototype, function->address);
    if (label->text && label->stamp == function->stamp && label->is_final)
        return;
    labels->text_bytes -= label->text ? strlen(label->text) : 0;
    free(label->text);
    *label = (struct lua_label){*sighting->name ? string_format("%s (%s)", sighting->name, function->place)
                                                : string_copy(function->place),
                                function->stamp, sighting->naming == LUA_NAME_FINAL};
    labels->text_bytes += strlen(label->text);
}

static size_t frame_count(const struct lua_capture *capture)
{
    return (size_t)capture->stack_count + capture->before_count + capture->after_count;
}

/* With @or_unread, also whether any has no label at all. */
static bool has_open_label(const struct lua_labels *labels, const struct lua_capture *capture, bool or_unread)
{
    for (size_t i = 0; i < frame_count(capture); i++) {
        const struct lua_label *label = find_label(labels, &capture->frames[i]);
        if (label ? !label->is_final : or_unread && capture->frames[i].prototype)
            return true;
    }
    return false;
}

static int64_t pages_allowed(struct lua_labels *labels, int64_t now)
{
    int64_t earned = (now - labels->paid_at) / (SECOND / PAGES_PER_SECOND);
    if (earned > 0) {
        labels->pages_owed = labels->pages_owed > earned ? labels->pages_owed - earned : 0;
        labels->paid_at = now;
    }
    int64_t left = PAGES_OF_CREDIT - labels->pages_owed;
    return left < PAGES_PER_SEARCH ? left : PAGES_PER_SEARCH;
}

static void search_holders(struct lua_labels *labels, struct lua_search *search,
                           const struct lua_interpreter *interpreter, const struct lua_capture *capture)
{
    uint64_t main_coroutine;
    if (!lua_heap_read(&search->heap, capture->global + interpreter->layout.main_coroutine, &main_coroutine,
                       sizeof(main_coroutine)))
        return;
    lua_search_holders(search, capture->global + interpreter->registry, main_coroutine);
    for (size_t i = 0; i < frame_count(capture); i++) {
        struct lua_label *label = find_label(labels, &capture->frames[i]);
        if (label)
            label->is_final = true;
    }
}

void lua_labels_learn(struct lua_labels *labels, const struct walk *walk,
                      const struct lua_interpreter *interpreter, const struct lua_capture *capture)
{
    if (lua_labels_memory(labels) > MEMORY_BUDGET)
        lua_labels_deinit(labels);
    if (!has_open_label(labels, capture, true))
        return;
    int64_t allowed = pages_allowed(labels, walk->time);
    /* While credit is short, it all goes to files and lines. Names have to wait. */
    bool seeks_names = labels->pages_owed < PAGES_OF_CREDIT - 2 * PAGES_PER_SEARCH;
    struct lua_search search = {{walk->memory, allowed, NULL}, add_sighting, .context = labels};
    for (size_t i = frame_count(capture); i-- > 0;)
        if (seeks_names ? has_open_label(labels, capture, true) : !find_label(labels, &capture->frames[i]))
            lua_search_definitions(&search, capture->frames[i].prototype);
    if (seeks_names && has_open_label(labels, capture, false))
        search_holders(labels, &search, interpreter, capture);
    labels->pages_owed += allowed - search.heap.pages_left;
    lua_search_deinit(&search);
}

size_t lua_labels_memory(const struct lua_labels *labels)
{
    return labels->text_bytes + labels->by_prototype.size * sizeof(*labels->by_prototype.entries);
}

void lua_labels_deinit(struct lua_labels *labels)
{
    hash_map_for_each (entry, &labels->by_prototype)
        free(entry->value.text);
    lua_label_map_deinit(&labels->by_prototype);
    labels->text_bytes = 0;
}
