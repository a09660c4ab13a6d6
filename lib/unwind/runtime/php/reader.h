#pragma once

#include "lib/source/bpf/readers.h"

extern const struct reader php_reader;
