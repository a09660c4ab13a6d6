#include "lib/explain/finding.h"

#include <math.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/explain/naming.h"
#include "lib/explain/noise.h"
#include "lib/explain/subsystem.h"
#include "lib/explain/tally.h"

/* The share of a change that a function, process or subsystem must carry to be named for it. */
#define MOST 0.55
/* The share of a change that one new call must carry for the rest to go unmentioned. */
#define NEARLY_ALL 0.8

struct subject {
    struct change_tree *tree;
    const struct shift *shift;
    struct report *report;
    double direction, change; /* The change is above zero. */
    double *carried;          /* For each node, with its callees. */
};

/* What @cell adds to the change. */
static double contribution(const struct subject *subject, const struct change_cell *cell)
{
    int side = subject->tree->windows.items[cell->window].side;
    return side == SIDES
               ? 0
               : subject->direction * (side == AFTER ? 1 : -1) * cell->amount / subject->tree->extent[side];
}

/* Every system call passes through these. */
static bool is_kernel_entry(const char *name)
{
    return text_starts_with(name, "entry_SYSCALL") || text_starts_with(name, "do_syscall_") ||
           text_equals(name, "x64_sys_call");
}

/* Returns what each function carries, wherever it was called from. Recursion counts once. */
static double *carried_by_functions(const struct subject *subject)
{
    const struct profile *tables = &subject->tree->tables;
    double *carried = memory_allocate(tables->frames.count, sizeof(*carried));
    SCOPED_FREE stack_id *counted_for = memory_allocate(tables->frames.count, sizeof(*counted_for));
    for (stack_id leaf = 1; leaf < tables->stacks.nodes.count; leaf++) {
        if (tables->stacks.nodes.items[leaf].frame != FRAME_SELF || subject->carried[leaf] == 0)
            continue;
        for (stack_id node = leaf; node != STACK_EMPTY; node = profile_caller(tables, node)) {
            frame_id frame = tables->stacks.nodes.items[node].frame;
            carried[frame] += counted_for[frame] == leaf ? 0 : subject->carried[leaf];
            counted_for[frame] = leaf;
        }
    }
    return carried;
}

/* The innermost function that carries most of the change, on the path where it carries the most. */
static stack_id find_function(const struct subject *subject)
{
    const struct change_tree *tree = subject->tree;
    const struct profile *tables = &tree->tables;
    SCOPED_FREE double *carried = carried_by_functions(subject);
    SCOPED_FREE stack_id *heaviest = memory_allocate(tables->frames.count, sizeof(*heaviest));
    for (stack_id node = 1; node < change_tree_size(tree); node++) {
        stack_id *known = &heaviest[tables->stacks.nodes.items[node].frame];
        if (subject->carried[node] > (*known ? subject->carried[*known] : 0))
            *known = node;
    }
    stack_id best = STACK_EMPTY;
    for (frame_id id = 1; id < tables->frames.count; id++) {
        const struct frame *frame = &tables->frames.items[id];
        stack_id node = heaviest[id];
        /* These say less than the function around them, unless they are the shift itself. */
        bool is_detail =
            ((frame->flags & FRAME_INLINED) || is_kernel_entry(profile_string(tables, frame->name))) &&
            tree->depths[node] > tree->depths[subject->shift->node];
        if (!node || !frame_is_function(frame) || is_detail || carried[id] < MOST * subject->change)
            continue;
        if (tree->depths[node] > tree->depths[best])
            best = node;
    }
    return function_starts_threads(change_tree_name(tree, best)) ? STACK_EMPTY : best;
}

static void describe_path(const struct subject *subject, stack_id node, struct finding *finding)
{
    const struct change_tree *tree = subject->tree;
    const struct profile *tables = &tree->tables;
    const struct profile_module *module = &tables->modules.items[profile_leaf(tables, node)->module];
    finding->function = report_keep(subject->report, change_tree_name(tree, node));
    finding->module = report_keep(subject->report, profile_string(tables, module->path));
    finding->path = call_path_of(tables, node, node, subject->report);
}

/*
 * Next to a hot new call, the light work that a server always did looks like none at all.
 * Returns the outermost call on the way to @function that ran on one side only, or else the shift's node.
 */
static stack_id find_one_sided_call(const struct subject *subject, stack_id function)
{
    const struct change_tree *tree = subject->tree;
    int light = subject->direction > 0 ? BEFORE : AFTER;
    SCOPED_FREE double *samples = memory_allocate(change_tree_size(tree), sizeof(*samples));
    vector_for_each (cell, &subject->shift->cells)
        if (tree->windows.items[cell->window].side == light)
            samples[cell->node] += cell->amount / tree->quantum[light];
    stack_trie_accumulate(&tree->tables.stacks, samples);

    stack_id shift = subject->shift->node, found = shift;
    double heavy_samples = subject->change * tree->extent[!light] / tree->quantum[!light];
    for (stack_id node = function; tree->depths[node] > tree->depths[shift] && !samples[node];
         node = profile_caller(&tree->tables, node)) {
        double share = subject->carried[node] / subject->change;
        /* A handful of samples may well have missed a call that was there. */
        if (share >= NEARLY_ALL && frame_is_function(profile_leaf(&tree->tables, node)) &&
            noise_distance(0, samples[shift], share * heavy_samples, heavy_samples) >= NOISE_LIMIT - 1)
            found = node;
    }
    return found;
}

static const char *take_majority(const struct subject *subject, struct tally *tally)
{
    double sum;
    const char *name = tally_take_largest(tally, subject->tree, subject->report, &sum);
    return sum >= 0.5 * subject->change ? name : "";
}

/* Each sample counts for the innermost kernel function that belongs to a subsystem. */
static const char *find_subsystem(const struct subject *subject)
{
    struct profile *tables = &subject->tree->tables;
    SCOPED_FREE string_id *of_frame = memory_allocate(tables->frames.count, sizeof(*of_frame));
    for (frame_id id = 1; id < tables->frames.count; id++) {
        const struct frame *frame = &tables->frames.items[id];
        if (frame->kind == FRAME_KERNEL)
            of_frame[id] = profile_intern(
                tables, subsystem_of(profile_string(tables, frame->name),
                                     profile_string(tables, tables->modules.items[frame->module].path)));
    }
    SCOPED_FREE string_id *of_node = memory_allocate(tables->stacks.nodes.count, sizeof(*of_node));
    SCOPED(tally_deinit) struct tally tally = {0};
    double classified = 0, largest;
    for (stack_id id = 1; id < tables->stacks.nodes.count; id++) {
        struct stack_node node = tables->stacks.nodes.items[id];
        of_node[id] = of_frame[node.frame] ? of_frame[node.frame] : of_node[node.parent];
        if (node.frame == FRAME_SELF && of_node[id]) {
            *tally_put(&tally, of_node[id]) += subject->carried[id];
            classified += subject->carried[id];
        }
    }
    return classified >= 0.5 * subject->change
               ? tally_take_largest(&tally, subject->tree, subject->report, &largest)
               : "";
}

static void describe_owner(const struct subject *subject, struct finding *finding)
{
    const struct change_tree *tree = subject->tree;
    SCOPED(tally_deinit) struct tally comms = {0};
    SCOPED(tally_deinit) struct tally contexts = {0};
    SCOPED(tally_deinit) struct tally pids = {0};
    vector_for_each (cell, &subject->shift->cells) {
        double part = contribution(subject, cell);
        *tally_put(&comms, cell->comm) += part;
        *tally_put(&contexts, cell->context) += part;
        if (part > 0 && cell->pid)
            tally_put(&pids, cell->pid);
    }
    finding->process_count = pids.count;
    finding->context = take_majority(subject, &contexts);

    stack_id node = subject->shift->node, owner = change_tree_ancestor(tree, node, OWNER_DEPTH);
    const char *group =
        report_keep(subject->report, change_tree_name(tree, change_tree_ancestor(tree, node, 1)));
    bool is_softirq = change_tree_is_softirq(tree, node);
    finding->softirq = is_softirq ? group : "";
    finding->unit = is_softirq ? "" : group;
    if (!is_softirq) {
        finding->comm = take_majority(subject, &comms);
        return;
    }
    if (*change_tree_name(tree, owner))
        finding->cpu = (int)strtol(change_tree_name(tree, owner), NULL, 10);
    tally_take_payers(&comms, tree, subject->report, finding->payers);
    finding->comm = finding->payers[0].comm;
}

/* The start of the run of windows that lies furthest beyond the old level, taken together. */
static int64_t find_beginning(const struct subject *subject)
{
    const struct change_tree *tree = subject->tree;
    SCOPED_FREE double *series = shift_series(tree, subject->shift);
    double threshold = subject->shift->level[BEFORE] + 0.25 * subject->direction * subject->change;
    double run = 0, best_run = 0;
    size_t start = 0, best = 0;
    for (size_t i = 0; i < tree->windows.count && tree->timed; i++) {
        if (run <= 0 || tree->windows.items[i].span.start < tree->windows.items[i - 1].span.start) {
            run = 0;
            start = i;
        }
        run += subject->direction * (series[i] - threshold * change_window_seconds(&tree->windows.items[i]));
        if (run > best_run && tree->windows.items[i].side == AFTER) {
            best_run = run;
            best = start;
        }
    }
    /* After a gap, it may have begun at any time. */
    const struct change_window *first = &tree->windows.items[best];
    return best && llabs(first->span.start - first[-1].span.end) < 5000000000 ? first->span.start : 0;
}

struct finding finding_describe(struct change_tree *tree, const struct shift *shift, struct report *report)
{
    double before = shift->level[BEFORE], after = shift->level[AFTER];
    SCOPED_FREE double *carried = memory_allocate(change_tree_size(tree), sizeof(*carried));
    struct subject subject = {tree, shift, report, after > before ? 1 : -1, fabs(after - before), carried};
    vector_for_each (cell, &shift->cells)
        carried[cell->node] += contribution(&subject, cell);
    stack_trie_accumulate(&tree->tables.stacks, carried);

    struct finding finding = {.level = {before, after}, .cpu = -1, .first_new = ""};
    if (after > before)
        finding.change = level_is_absent(before, after) ? CHANGE_NEW : CHANGE_GREW;
    else
        finding.change = level_is_absent(after, before) ? CHANGE_VANISHED : CHANGE_SHRANK;
    stack_id function = find_function(&subject), changed = shift->node;
    if (finding.change == CHANGE_NEW || finding.change == CHANGE_VANISHED)
        changed = find_one_sided_call(&subject, function);
    if (finding.change == CHANGE_NEW && frame_is_function(profile_leaf(&tree->tables, changed)))
        finding.first_new = report_keep(report, change_tree_name(tree, changed));
    finding.whole_process = tree->depths[changed] == OWNER_DEPTH && !change_tree_is_softirq(tree, changed);
    describe_path(&subject, function, &finding);
    describe_owner(&subject, &finding);
    finding.subsystem = find_subsystem(&subject);
    finding.began = find_beginning(&subject);
    return finding;
}
