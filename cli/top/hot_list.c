#include "cli/top/hot_list.h"

#include "lib/base/hash_map.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/functions.h"
#include "lib/profile/short_name.h"
#include "render/describe.h"

enum {
    PROCESS_COLUMNS = 16,
    MODULE_COLUMNS = 20,
    FIGURE_COLUMNS = 18
};

void hot_chain_push(struct hot_chain *chain, const struct hot_entry *entry)
{
    vector_push(&chain->links, (struct hot_entry){.function = string_copy(entry->function),
                                                  .module = string_copy(entry->module),
                                                  .process = string_copy(entry->process)});
}

void hot_chain_pop(struct hot_chain *chain)
{
    if (!chain->links.count)
        return;
    struct hot_entry *link = &chain->links.items[--chain->links.count];
    free((char *)link->function);
    free((char *)link->module);
    free((char *)link->process);
}

void hot_chain_deinit(struct hot_chain *chain)
{
    while (chain->links.count)
        hot_chain_pop(chain);
    vector_deinit(&chain->links);
}

struct place {
    size_t entry_plus_one;
    stack_id counted_for; /* So that a recursive stack counts once. */
};

DEFINE_HASH_MAP(place_map, struct place)

struct builder {
    struct hot_list *list;
    const struct profile *shown;
    const struct hot_query *query;
    struct place_map places;
};

static bool is_call(const struct profile *shown, stack_id stack)
{
    return stack != STACK_EMPTY && profile_leaf(shown, stack)->kind != FRAME_LABEL;
}

/* Returns, for each stack, its label roots joined into one name. */
static string_id *name_processes(struct hot_list *list, const struct profile *shown)
{
    string_id *names = memory_allocate(shown->stacks.nodes.count, sizeof(*names));
    for (stack_id stack = 1; stack < shown->stacks.nodes.count; stack++) {
        names[stack] = names[profile_caller(shown, stack)];
        if (is_call(shown, stack))
            continue;
        const char *outer = list->processes.entries.items[names[stack]].text;
        SCOPED_FREE char *name = string_format("%s%s%s", outer, *outer ? " " : "",
                                               profile_string(shown, profile_leaf(shown, stack)->name));
        names[stack] = string_table_intern(&list->processes, name, strlen(name));
    }
    return names;
}

static void count(struct builder *builder, stack_id call, string_id process, stack_id leaf, double amount,
                  bool is_self)
{
    const struct frame *frame = profile_leaf(builder->shown, call);
    const char *name = profile_string(builder->shown, frame->name), *search = builder->query->search;
    if (search && !strcasestr(name, search))
        return;
    struct hot_list *list = builder->list;
    struct place *place =
        place_map_put(&builder->places, hash_pair((uint64_t)frame->module << 32 | frame->name, process));
    if (!place->entry_plus_one) {
        vector_push(&list->entries, (struct hot_entry){.function = name,
                                                       .module = describe_origin(builder->shown, frame),
                                                       .process = list->processes.entries.items[process].text,
                                                       .is_kernel = frame->kind == FRAME_KERNEL});
        place->entry_plus_one = list->entries.count;
    }
    struct hot_entry *entry = &list->entries.items[place->entry_plus_one - 1];
    entry->self += is_self ? amount : 0;
    entry->total += place->counted_for == leaf ? 0 : amount;
    place->counted_for = leaf;
}

/* If the chain runs outwards from @stack, gives what lies beyond it. */
static bool follows_chain(const struct builder *builder, stack_id stack, stack_id *caller)
{
    const struct profile *shown = builder->shown;
    vector_for_each (link, &builder->query->chain.links) {
        const struct frame *frame = profile_leaf(shown, stack);
        if (!is_call(shown, stack) || !text_equals(profile_string(shown, frame->name), link->function) ||
            !text_equals(describe_origin(shown, frame), link->module))
            return false;
        stack = profile_caller(shown, stack);
    }
    *caller = stack;
    return true;
}

static void count_stack(struct builder *builder, stack_id leaf, string_id process, double amount)
{
    const struct hot_chain *chain = &builder->query->chain;
    if (chain->links.count &&
        !text_equals(builder->list->processes.entries.items[process].text, chain->links.items->process))
        return;
    stack_id owner = profile_self_owner(builder->shown, leaf);
    for (stack_id stack = leaf, caller; is_call(builder->shown, stack);
         stack = profile_caller(builder->shown, stack)) {
        if (!chain->links.count) {
            count(builder, stack, process, leaf, amount, stack == owner);
        } else if (follows_chain(builder, stack, &caller)) {
            if (is_call(builder->shown, caller))
                count(builder, caller, process, leaf, amount, stack == owner);
            return;
        }
    }
}

static int compare_totals(const void *left_entry, const void *right_entry)
{
    const struct hot_entry *left = left_entry, *right = right_entry;
    return left->total != right->total ? COMPARE(right->total, left->total)
                                       : strcmp(left->function, right->function);
}

static int compare_selves(const void *left_entry, const void *right_entry)
{
    const struct hot_entry *left = left_entry, *right = right_entry;
    return left->self != right->self ? COMPARE(right->self, left->self) : compare_totals(left, right);
}

void hot_list_init(struct hot_list *list, const struct profile *shown, const struct hot_query *query)
{
    *list = (struct hot_list){.short_names = query->short_names};
    string_table_init(&list->processes);
    if (!shown->value_count)
        return;
    struct builder builder = {list, shown, query, {0}};
    SCOPED_FREE double *self = profile_self_values(shown, shown->default_value);
    SCOPED_FREE string_id *processes = name_processes(list, shown);
    for (stack_id leaf = 1; leaf < shown->stacks.nodes.count; leaf++) {
        list->whole += self[leaf];
        if (self[leaf] > 0)
            count_stack(&builder, leaf, processes[leaf], self[leaf]);
    }
    place_map_deinit(&builder.places);
    vector_sort(&list->entries,
                query->by_total || query->chain.links.count ? compare_totals : compare_selves);
}

void hot_list_deinit(struct hot_list *list)
{
    vector_deinit(&list->entries);
    if (list->processes.entries.items)
        string_table_deinit(&list->processes);
    *list = (struct hot_list){0};
}

void hot_list_write_load(const struct profile *shown, struct sink *sink)
{
    double elapsed = 0;
    vector_for_each (span, &shown->spans)
        elapsed += (double)(span->end - span->start);
    for (size_t value = 0; value < shown->value_count && elapsed > 0; value++)
        if (text_equals(profile_string(shown, shown->value_types[value].name), "cpu") &&
            text_equals(profile_string(shown, shown->value_types[value].unit), "nanoseconds"))
            sink_printf(sink, "%.2f CPUs, ", profile_total(shown, value) / elapsed);
}

/* Writes @text in at most @columns characters, and returns how many that took. */
static int write_cut(struct sink *sink, const char *text, int columns)
{
    SCOPED_FREE char *printable = text_printable(text, strlen(text));
    size_t length = strlen(printable), end = 0;
    int used = 0;
    for (uint32_t code_point; end < length && used < columns; used++)
        end += text_decode(printable + end, length - end, &code_point);
    sink_write(sink, printable, end);
    return used;
}

static void write_column(struct sink *sink, const char *text, int columns)
{
    sink_printf(sink, "%*s", columns + 1 - write_cut(sink, text, columns), "");
}

void hot_list_write_line(const struct hot_list *list, const struct hot_entry *entry, int width,
                         struct sink *sink)
{
    if (entry)
        sink_printf(sink, "%6.2f%% %7.2f%%  ", percent_of(entry->self, list->whole),
                    percent_of(entry->total, list->whole));
    else
        sink_printf(sink, "%7s %8s  ", "SELF", "TOTAL");
    write_column(sink, entry ? entry->process : "PROCESS", PROCESS_COLUMNS - 1);
    write_column(sink, entry ? entry->module : "MODULE", MODULE_COLUMNS - 1);
    const char *name = entry ? entry->function : "FUNCTION";
    SCOPED_FREE char *shortened = list->short_names ? short_name(name) : NULL;
    write_cut(sink, shortened ? shortened : name,
              width ? width - FIGURE_COLUMNS - PROCESS_COLUMNS - MODULE_COLUMNS : INT32_MAX);
}
