/* Tells a change from the luck of sampling. */
#pragma once

/* A profile has thousands of call paths, and each gets a chance to be unlucky. */
#define NOISE_LIMIT 4.5

/*
 * How many standard deviations apart two rates are, each a count over an exposure. It uses the
 * likelihood ratio, which holds for counts near zero too.
 */
double noise_distance(double first_count, double first_exposure, double second_count, double second_exposure);
