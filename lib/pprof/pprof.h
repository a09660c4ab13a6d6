/*
 * Writes profile.proto, the format of pprof, Parca and Pyroscope, within all their rules: ids run
 * from 1 in order, every mapping has functions, every location has a line, and all text is UTF-8.
 * The reader is lib/import/pprof.c.
 */
#pragma once

#include "lib/base/sink.h"
#include "lib/profile/profile.h"

/* How the comments start that hold attributes, quality counters, the audit and notes. */
#define PPROF_ATTRIBUTE_PREFIX "smolder."
#define PPROF_QUALITY_PREFIX "Quality: "
#define PPROF_AUDIT_PREFIX "CPU time: "
/* Then the counter, count, subject, cause and remedy, between tabs. pprof hides what starts with #. */
#define PPROF_NOTE_PREFIX "#smolder.note="

/* Gzipped, as files and HTTP bodies are. Rows that differ only in time become one sample. */
void pprof_write(const struct profile *profile, struct sink *sink);

/* The same message before compression, for those who must know its size. */
void pprof_encode(const struct profile *profile, struct sink *sink);
void pprof_compress(const void *message, size_t size, struct sink *sink);
