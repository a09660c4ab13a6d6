/* A copy of /proc/PID/maps from inside an input, which turns its bare addresses into frames to symbolize. */
#pragma once

#include "lib/import/importer.h"

struct mapped_code {
    uint64_t start, end, offset;
    string_id path; /* In the importer's profile. */

    /* Set when an address first falls inside. */
    module_id module;
    uint64_t start_address; /* In the ELF file. */
};

struct memory_map {
    struct importer *importer;
    struct profile *unnamed; /* Takes the modules and frames. */
    VECTOR(struct mapped_code) mappings;
    VECTOR(struct module_files) files; /* One for each module of @unnamed. */
    VECTOR(uint64_t) returns;          /* Sorted and distinct. */
    string_id program;                 /* The path that --binary stands in for. */
};

/* Returns false unless @line has the form of a mapping. */
bool memory_map_add_line(struct memory_map *map, struct slice line);

/* Call this after the last line, with the input's return addresses. Fails if --binary cannot be read. */
struct error *memory_map_finish(struct memory_map *map, const uint64_t *returns, size_t count);

/* Opens the file that holds @address if need be, and warns if it is not the one that was mapped. */
frame_id memory_map_frame(struct memory_map *map, uint64_t address);

/* True if the file that was mapped from @path has been opened and accepted. */
bool memory_map_has_file(const struct memory_map *map, const char *path);

/* A path that comes from an input may name a FIFO or a device. Returns -1 for those too. */
int memory_map_open_regular(const char *path);

void memory_map_deinit(struct memory_map *map);
