#include "lib/explain/tally.h"

const char *tally_take_largest(struct tally *tally, const struct change_tree *tree, struct report *report,
                               double *sum)
{
    string_id name = 0;
    *sum = 0;
    hash_map_for_each (entry, tally)
        if (entry->value > *sum) {
            name = (string_id)entry->key;
            *sum = entry->value;
        }
    tally_remove(tally, name);
    return report_keep(report, profile_string(&tree->tables, name));
}

void tally_take_payers(struct tally *tally, const struct change_tree *tree, struct report *report,
                       struct payer *payers)
{
    for (size_t i = 0; i < MAX_PAYERS; i++)
        payers[i].comm = tally_take_largest(tally, tree, report, &payers[i].level);
}
