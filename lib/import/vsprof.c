/*
 * The CallTreeSummary.csv of Visual Studio's profiler. Level 0 is the process.
 *
 *     Level,Function Name,Number of Calls,Elapsed Inclusive Time %,Elapsed Exclusive Time %,...
 *     1,"Tracer.Trace(int32)","2,893",91.25,18.39,...
 *
 * An instrumented run counts calls, which do not add up along a stack as samples do. They are weighed as
 * inferno weighs them, so that graphs carry over, and the share of time is there as a second value.
 */
#include "lib/base/scope.h"
#include "lib/import/formats.h"
#include "lib/import/table.h"

#define NAME_TITLE "Function Name"

enum {
    VALUE_COUNT,
    VALUE_TIME
};

struct node {
    double level;
    stack_id stack;
    double values[2];
    double last_callee; /* Its count, or -1 if the node has no callee. */
};

struct tree {
    struct importer *importer;
    bool counts_calls;
    VECTOR(struct node) path;
};

static void tree_deinit(struct tree *tree)
{
    vector_deinit(&tree->path);
}

/* Of two rows with one stack, the later one's calls stand. */
static void add_node(const struct tree *tree, const struct node *node)
{
    struct importer *importer = tree->importer;
    double values[] = {node->values[VALUE_COUNT], node->values[VALUE_TIME]};
    if (tree->counts_calls && values[VALUE_COUNT] == node->last_callee)
        values[VALUE_COUNT] = 0;
    size_t row = importer_add_row(importer, node->stack, 0, values);
    if (tree->counts_calls && values[VALUE_COUNT] > 0)
        profile_row_values(importer->profile, row)[VALUE_COUNT] = values[VALUE_COUNT];
}

/* A caller gives up the calls of a callee that has fewer, if that one has callees or is its last. */
static void close_nodes(struct tree *tree, double level)
{
    while (tree->path.count && tree->path.items[tree->path.count - 1].level >= level) {
        struct node node = tree->path.items[--tree->path.count];
        add_node(tree, &node);
        if (!tree->path.count || !tree->counts_calls)
            continue;
        struct node *caller = &tree->path.items[tree->path.count - 1];
        caller->last_callee = node.values[VALUE_COUNT];
        if ((node.last_callee >= 0 || node.level > level) &&
            caller->last_callee < caller->values[VALUE_COUNT])
            caller->values[VALUE_COUNT] -= caller->last_callee;
    }
}

static struct error *read_vsprof(struct importer *importer)
{
    struct table table;
    TRY(table_start(&table, importer, NAME_TITLE));
    int name = table_column(&table, NAME_TITLE), level = table_column(&table, "Level");
    int samples = table_column(&table, "Exclusive Samples"),
        time = table_column(&table, "Elapsed Exclusive Time %");
    int count = samples >= 0 ? samples : table_column(&table, "Number of Calls");
    if (level < 0 || count < 0)
        return error_remedy(
            importer_error(importer,
                           "the header needs 'Level', and 'Number of Calls' or 'Exclusive Samples'"),
            "Export the report's Call Tree as CSV.");
    SCOPED(tree_deinit) struct tree tree = {.importer = importer, .counts_calls = samples < 0};
    profile_add_value_type(importer->profile, tree.counts_calls ? "calls" : "samples", "count");
    if (time >= 0)
        profile_add_value_type(importer->profile, "time", "percent");
    while (table_next_row(&table) && importer_check_depth(importer, tree.path.count)) {
        struct node node = {.last_callee = -1};
        TRY(table_number(&table, level, &node.level));
        TRY(table_count(&table, count, &node.values[VALUE_COUNT]));
        if (time >= 0)
            TRY(table_number(&table, time, &node.values[VALUE_TIME]));
        close_nodes(&tree, node.level);
        if (node.level == 0)
            continue;
        stack_id caller = tree.path.count ? tree.path.items[tree.path.count - 1].stack : STACK_EMPTY;
        node.stack = stack_trie_push(&importer->profile->stacks, caller,
                                     importer_frame(importer, table.cells[name].text));
        vector_push(&tree.path, node);
    }
    close_nodes(&tree, 0);
    return NULL;
}

static bool is_header(struct slice line)
{
    return table_has_title(line, NAME_TITLE) && table_has_title(line, "Level");
}

static bool detect(const struct import_head *head)
{
    return import_head_has(head, is_header);
}

const struct import_format vsprof_format = {.name = "vsprof", .detect = detect, .read = read_vsprof};
