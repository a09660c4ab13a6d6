/* The last step of the pipeline: whatever can be decided only once frames have names. */
#pragma once

#include "lib/profile/profile.h"

/* Copies @named into the new profile @finished, labelling each row's context and accounting for truncation.
 */
void profile_finish(const struct profile *named, struct profile *finished);
