#include "lib/explain/noise.h"

#include <math.h>

static double surprise(double count, double expected)
{
    return count > 0 ? count * log(count / expected) : 0;
}

double noise_distance(double first_count, double first_exposure, double second_count, double second_exposure)
{
    if (!(first_exposure > 0 && second_exposure > 0))
        return 0;
    double rate = (first_count + second_count) / (first_exposure + second_exposure);
    double ratio =
        surprise(first_count, rate * first_exposure) + surprise(second_count, rate * second_exposure);
    return ratio > 0 ? sqrt(2 * ratio) : 0;
}
