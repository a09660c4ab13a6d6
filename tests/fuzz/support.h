/* What the fuzz targets share. Each defines the entry point, which libFuzzer or replay.c calls. */
#pragma once

#include "lib/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* For what must hold whatever the input is. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Destroys @error. */
bool fuzz_succeeded(struct error *error);

/* To one with summer time. */
void fuzz_set_time_zone(void);

/* A file in memory, for code that takes an fd or a path. */
struct fuzz_file {
    int fd;
    char path[32];
};

struct fuzz_file fuzz_file_create(const void *bytes, size_t size);
void fuzz_file_deinit(struct fuzz_file *file);

/* Reads @file, and hands what it holds to fuzz_use_profile(). */
void fuzz_import(const struct fuzz_file *file, const struct import_options *options, size_t choice);

/* Does one of the things that commands do with a profile that they have read. @choice picks which. */
void fuzz_use_profile(const struct profile *profile, size_t choice);
