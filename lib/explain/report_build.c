#include "lib/explain/report_build.h"

#include <math.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/explain/finding.h"
#include "lib/explain/hot.h"
#include "lib/explain/naming.h"
#include "lib/explain/tally.h"
#include "lib/profile/quality.h"

/* On a busy CPU, what grows pushes out just as much of something else. The one that grew is the cause. */
#define WEIGHT_OF_A_FALL 0.75
/* A flood and whatever sends it each fill a CPU. The softirq work is the one that other tools do not show. */
#define WEIGHT_OF_SOFTIRQS 1.25
#define SMALLEST_SOFTIRQ 0.01
#define FULL_COVERAGE 0.99
/* Losses are uneven, so one thing may lack this many times its share of them. */
#define UNEVENNESS_OF_LOSS 2

static double change_of(const struct finding *finding)
{
    return finding->level[AFTER] - finding->level[BEFORE];
}

static double importance(const struct finding *finding)
{
    double change = change_of(finding);
    return change < 0 ? -WEIGHT_OF_A_FALL * change : *finding->softirq ? WEIGHT_OF_SOFTIRQS * change : change;
}

static int compare_findings(const void *left, const void *right)
{
    return COMPARE(importance(right), importance(left));
}

/* One function that changed under several callers, or one softirq on several CPUs alike. */
static bool have_one_cause(const struct finding *left, const struct finding *right)
{
    if (change_of(left) * change_of(right) < 0 || !*left->function ||
        !text_equals(left->function, right->function) || !text_equals(left->module, right->module) ||
        !text_equals(left->softirq, right->softirq))
        return false;
    if (*left->softirq)
        return left->cpu == right->cpu || left->cpu < 0 ||
               fmin(importance(left), importance(right)) > 0.5 * fmax(importance(left), importance(right));
    return text_equals(left->comm, right->comm) && text_equals(left->unit, right->unit);
}

static void absorb(const struct change_tree *tree, struct shift *shift, struct shift *other)
{
    while (shift->node != other->node) {
        stack_id *deeper =
            tree->depths[shift->node] > tree->depths[other->node] ? &shift->node : &other->node;
        *deeper = profile_caller(&tree->tables, *deeper);
    }
    for (int side = BEFORE; side < SIDES; side++)
        shift->level[side] += other->level[side];
    vector_for_each (cell, &other->cells)
        vector_push(&shift->cells, *cell);
}

/* Whether the lower level may be lower only because that side lost samples. */
static bool loss_explains(const struct change_tree *tree, const double *level)
{
    enum side lower = level[AFTER] < level[BEFORE] ? AFTER : BEFORE;
    return tree->timed &&
           level[!lower] - level[lower] <= UNEVENNESS_OF_LOSS * tree->lost_share[lower] * level[!lower];
}

static void add_findings(struct report *report, struct change_tree *tree, bool hides_own_work)
{
    SCOPED(shift_list_deinit) struct shift_list shifts = {0};
    SCOPED_VECTOR(struct shift *) described = {0};
    shifts_find(tree, &shifts);
    vector_for_each (shift, &shifts) {
        if (loss_explains(tree, shift->level))
            continue;
        struct finding finding = finding_describe(tree, shift, report);
        if (hides_own_work && !*finding.softirq && comm_is_smolder(finding.comm))
            continue;
        size_t twin = 0;
        while (twin < described.count && !have_one_cause(&report->findings.items[twin], &finding))
            twin++;
        if (twin == described.count) {
            vector_push(&described, shift);
            vector_push(&report->findings, finding);
            continue;
        }
        absorb(tree, described.items[twin], shift);
        finding = finding_describe(tree, described.items[twin], report);
        /* The callers that they have in common did not change. */
        finding.whole_process = false;
        finding.first_new = "";
        report->findings.items[twin] = finding;
    }
    vector_sort(&report->findings, compare_findings);
}

struct softirq_sums {
    double level[SIDES];
    struct tally payers;
};

DEFINE_HASH_MAP(softirq_map, struct softirq_sums)

static int compare_softirqs(const void *left, const void *right)
{
    return COMPARE(((const struct softirq_total *)right)->level[AFTER],
                   ((const struct softirq_total *)left)->level[AFTER]);
}

static void add_totals(struct report *report, const struct change_tree *tree)
{
    SCOPED(softirq_map_deinit) struct softirq_map softirqs = {0};
    string_id softirq = string_table_find(&tree->tables.strings, "softirq");
    double amounts[SIDES] = {0};
    vector_for_each (cell, &tree->cells) {
        int side = tree->windows.items[cell->window].side;
        if (side == SIDES)
            continue;
        amounts[side] += cell->amount;
        if (cell->context != softirq)
            continue;
        struct softirq_sums *sums =
            softirq_map_put(&softirqs, change_tree_ancestor(tree, cell->node, OWNER_DEPTH));
        sums->level[side] += cell->amount / tree->extent[side];
        if (side == AFTER)
            *tally_put(&sums->payers, cell->comm) += cell->amount / tree->extent[side];
    }
    for (int side = BEFORE; side < SIDES; side++) {
        report->total[side] = amounts[side] / tree->extent[side];
        report->samples[side] = (uint64_t)llround(fmin(amounts[side] / tree->quantum[side], 0x1p62));
    }

    hash_map_for_each (entry, &softirqs) {
        stack_id owner = (stack_id)entry->key;
        struct softirq_total total = {
            .softirq = report_keep(report, change_tree_name(tree, profile_caller(&tree->tables, owner))),
            .cpu = (int)strtol(change_tree_name(tree, owner), NULL, 10),
            .level = {entry->value.level[BEFORE], entry->value.level[AFTER]},
        };
        tally_take_payers(&entry->value.payers, tree, report, total.payers);
        tally_deinit(&entry->value.payers);
        if (fmax(total.level[BEFORE], total.level[AFTER]) >= SMALLEST_SOFTIRQ)
            vector_push(&report->softirqs, total);
    }
    vector_sort(&report->softirqs, compare_softirqs);
}

/* The profile also holds the windows that lead up to the period, where unseen time may lie instead. */
static void add_notes(struct report *report, const struct profile *profile)
{
    bool saw_all = report->quality[AFTER].coverage >= FULL_COVERAGE;
    vector_for_each (note, &profile->notes) {
        if (note->counter != QUALITY_SAMPLES || note->subject || (note->count && saw_all))
            continue;
        vector_push(&report->notes, report_keep_note(report, profile, note));
    }
}

static void add_quality(struct report *report, const struct change_tree *tree, const struct profile *profile,
                        enum side side)
{
    const struct quality_part *part = &tree->quality[side];
    report->extent[side] = part->span;
    report->lost[side] = part->counters[QUALITY_LOST];
    struct side_quality *quality = &report->quality[side];
    *quality = (struct side_quality){
        .coverage = cpu_audit_coverage(part->audit),
        .is_incomplete = tree->left_out[side] || quality_shortfall(profile, part) != SHORTFALL_NONE,
        .left_out = tree->left_out[side],
        .lost_share = tree->lost_share[side],
    };
    SCOPED(caveats_deinit) struct caveats caveats;
    caveats_init_for_part(&caveats, profile, part);
    vector_for_each (caveat, &caveats)
        vector_push(&quality->caveats, (struct report_note){report_keep(report, caveat->summary),
                                                            report_keep(report, caveat->remedy)});
}

struct error *report_build(struct report *report, const struct comparison *comparison)
{
    SCOPED(change_tree_deinit) struct change_tree tree;
    TRY(change_tree_init(&tree, comparison));
    report->timed = tree.timed;
    report->shows_full_names = comparison->view->names == VIEW_NAMES_FULL;
    for (int side = BEFORE; side < SIDES; side++)
        add_quality(report, &tree, comparison->profile[side], side);
    add_totals(report, &tree);
    add_findings(report, &tree, comparison->hides_own_work);
    hot_functions_add(report, &tree, comparison->hides_own_work);
    add_notes(report, comparison->profile[AFTER]);
    return NULL;
}
