/* The upstream release that a kernel was made from, and the known bugs that follow from it. */
#pragma once

#include "lib/base/error.h"

struct kernel_version {
    unsigned major, minor, patch;
};

/*
 * Takes `uname -r`, `uname -v` and /proc/version_signature, which may be empty. The first shows a patch
 * level of 0 on Debian, which has the true one in the second, and on Ubuntu, which has it in the third.
 */
struct kernel_version kernel_version_parse(const char *release, const char *build, const char *signature);
struct kernel_version kernel_version_running(void);

/* Fails if that kernel is older than the BPF programs. Vendors backport, so ask only after a refusal. */
struct error *kernel_version_check_age(struct kernel_version version, const char *feature);

/*
 * Fails if @feature could lock up that kernel. Call it before loading a BPF program that reads user memory
 * in an interrupt or under a scheduler's lock. The read may then wait forever for the lock of vmalloc.
 */
struct error *kernel_version_check_atomic_reads(struct kernel_version version, const char *feature);
