#include "symbolize/kallsyms.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/search.h"

enum {
    /* kallsyms gives no sizes. Nothing this far past a symbol is part of it. */
    MAX_FUNCTION_SIZE = 256 << 10,
    MAX_ANNOUNCED = 1 << 15
};

#define RETRY_INTERVAL (300 * SECOND)
#define PADDING_PREFIX "__pfx_"

struct module_extent {
    uint64_t start, end;
};

struct module_list {
    VECTOR(struct module_extent) extents;
    uint64_t hash;
};

void kallsyms_init(struct kallsyms *kallsyms, const char *path)
{
    *kallsyms = (struct kallsyms){.path = string_copy(path)};
    string_table_init(&kallsyms->modules);
}

static void forget_announced(struct kallsyms *kallsyms, size_t first, size_t end)
{
    struct announced_symbol *symbols = kallsyms->announced.items;
    if (first == end)
        return;
    for (size_t i = first; i < end; i++)
        free(symbols[i].name);
    memmove(symbols + first, symbols + end, (kallsyms->announced.count - end) * sizeof(*symbols));
    kallsyms->announced.count -= end - first;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    forget_announced(kallsyms, 0, kallsyms->announced.count);
    vector_deinit(&kallsyms->announced);
    vector_deinit(&kallsyms->entries);
    vector_deinit(&kallsyms->names);
    string_table_deinit(&kallsyms->modules);
    free(kallsyms->path);
}

/* A line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS". The middle changes all the time. */
static void read_modules(const struct kallsyms *kallsyms, struct module_list *list)
{
    int folder_length = (int)(path_basename(kallsyms->path) - kallsyms->path);
    SCOPED_FREE char *path = string_format("%.*smodules", folder_length, kallsyms->path);
    SCOPED_FILE FILE *file = fopen(path, "re");
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        size_t name_length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");
        uint64_t start = address ? strtoull(address, NULL, 16) : 0;
        uint64_t size = strtoull(line + name_length, NULL, 10);
        list->hash = hash_pair(list->hash, hash_pair(hash_bytes(line, name_length), start + size));
        vector_push(&list->extents, (struct module_extent){start, start + size});
    }
}

static uint32_t add_name(struct kallsyms *kallsyms, const char *name)
{
    /* Half of a recent kernel's symbols are the padding before a function, with the same name. */
    if (kallsyms->entries.count) {
        uint32_t last = kallsyms->entries.items[kallsyms->entries.count - 1].name;
        const char *last_name = kallsyms->names.items + last;
        if (text_starts_with(last_name, PADDING_PREFIX) &&
            text_equals(last_name + strlen(PADDING_PREFIX), name))
            return last + strlen(PADDING_PREFIX);
    }
    size_t offset = kallsyms->names.count, size = strlen(name) + 1;
    vector_resize(&kallsyms->names, offset + size);
    memcpy(kallsyms->names.items + offset, name, size);
    return (uint32_t)offset;
}

bool kallsyms_is_linker_mark(const char *name)
{
    static const char *const marks[] = {"_text", "_stext", "_etext", "_sinittext", "_einittext"};
    if (name[0] != '_')
        return name[0] == '$' || text_starts_with(name, ".L");
    for (size_t i = 0; i < ARRAY_LENGTH(marks); i++)
        if (text_equals(name, marks[i]))
            return true;
    return text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
}

/* strtoull would take a tenth of the time that the whole file does. */
static uint64_t read_address(char *text, char **rest)
{
    uint64_t address = 0;
    for (; isxdigit((unsigned char)*text); text++)
        address = address << 4 | (uint64_t)((*text & 0xf) + (*text > '9' ? 9 : 0));
    *rest = text;
    return address;
}

/* A line is "ADDRESS TYPE NAME", and then a tab and "[MODULE]" if it is not the kernel's own. */
static void add_line(struct kallsyms *kallsyms, char *line)
{
    char *rest;
    struct kallsyms_entry entry = {.start = read_address(line, &rest)};
    if (!entry.start || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return;
    char *name = rest + 3, *end = name + strcspn(name, "\t\n");
    if (*end == '\t')
        entry.module = string_table_intern(&kallsyms->modules, end + 1, strcspn(end + 1, "\r\n"));
    *end = '\0';
    if (!entry.module && text_equals(name, "_stext"))
        kallsyms->text_start = entry.start;
    bool is_code = strchr("tTwW", rest[1]);
    if (is_code && *name && !kallsyms_is_linker_mark(name))
        entry.name = add_name(kallsyms, name);
    else if (is_code && !text_starts_with(name, "_e"))
        return;
    const struct kallsyms_entry *last =
        kallsyms->entries.count ? &kallsyms->entries.items[kallsyms->entries.count - 1] : NULL;
    /* The kernel's own symbols come sorted, so one mark serves for a whole run of data. */
    if (entry.name || entry.module || !last || last->name)
        vector_push(&kallsyms->entries, entry);
}

_Static_assert(sizeof(struct kallsyms_entry) == 16, "sort_by_address() takes 16-byte items");

/* Of aliases, the kernel lists the best first. Any of them beats the mark where other code ends. */
static void keep_best_aliases(struct kallsyms *kallsyms)
{
    struct kallsyms_entry *entries = kallsyms->entries.items;
    size_t kept = 0;
    for (size_t i = 0; i < kallsyms->entries.count; i++)
        if (!kept || entries[kept - 1].start != entries[i].start)
            entries[kept++] = entries[i];
        else if (!entries[kept - 1].name)
            entries[kept - 1] = entries[i];
    kallsyms->entries.count = kept;
}

static void read_symbols(struct kallsyms *kallsyms, const struct module_list *modules)
{
    kallsyms->entries.count = kallsyms->names.count = 0;
    vector_push(&kallsyms->names, '\0');
    char buffer[BUFSIZ];
    SCOPED_FILE FILE *file = fopen(kallsyms->path, "re");
    kallsyms->failure = file ? 0 : errno;
    if (!file)
        return;
    /* stdio would read a file in /proc 1 KiB at a time. */
    setvbuf(file, buffer, _IOFBF, sizeof(buffer));
    SCOPED_FREE char *line = NULL;
    size_t capacity = 0, lines = 0;
    /* Hidden addresses are all zero, so the start of the file is enough to tell. */
    while (getline(&line, &capacity, file) > 0 && (++lines < 2000 || kallsyms->entries.count))
        add_line(kallsyms, line);
    if (!kallsyms->entries.count) {
        kallsyms->failure = lines ? EPERM : ENODATA;
        return;
    }
    vector_for_each (extent, &modules->extents)
        if (extent->start)
            vector_push(&kallsyms->entries, (struct kallsyms_entry){.start = extent->end});
    sort_by_address(kallsyms->entries.items, kallsyms->entries.count);
    keep_best_aliases(kallsyms);
}

void kallsyms_add_excerpt(struct kallsyms *kallsyms, struct kernel_place place)
{
    if (!kallsyms->names.count)
        vector_push(&kallsyms->names, '\0');
    size_t count = kallsyms->entries.count,
           at = COUNT_UP_TO(kallsyms->entries.items, count, start, place.start);
    if (at && kallsyms->entries.items[at - 1].start == place.start)
        return;
    struct kallsyms_entry entry = {place.start, add_name(kallsyms, place.name), 0};
    if (!text_equals(place.module, KERNEL_MODULE_NAME))
        entry.module = string_table_intern(&kallsyms->modules, place.module, strlen(place.module));
    vector_push(&kallsyms->entries, entry);
    memmove(kallsyms->entries.items + at + 1, kallsyms->entries.items + at, (count - at) * sizeof(entry));
    kallsyms->entries.items[at] = entry;
}

uint64_t kallsyms_text_start(struct kallsyms *kallsyms)
{
    SCOPED_FILE FILE *file = kallsyms->text_start || kallsyms->read_time ? NULL : fopen(kallsyms->path, "re");
    SCOPED_FREE char *line = NULL;
    for (size_t capacity = 0; file && !kallsyms->text_start && getline(&line, &capacity, file) > 0;)
        if (text_ends_with(line, " _stext\n"))
            kallsyms->text_start = strtoull(line, NULL, 16);
    return kallsyms->text_start;
}

bool kallsyms_refresh(struct kallsyms *kallsyms)
{
    struct module_list modules = {0};
    read_modules(kallsyms, &modules);
    int64_t now = clock_monotonic();
    bool is_stale = !kallsyms->read_time || modules.hash != kallsyms->modules_hash ||
                    (kallsyms->failure && now - kallsyms->read_time > RETRY_INTERVAL);
    if (is_stale) {
        /* A new module may lie where announced code once was. What is still loaded is in the file. */
        forget_announced(kallsyms, 0, kallsyms->read_time ? kallsyms->announced.count : 0);
        read_symbols(kallsyms, &modules);
        kallsyms->modules_hash = modules.hash;
        kallsyms->read_time = now;
    }
    vector_deinit(&modules.extents);
    return is_stale;
}

void kallsyms_announce(struct kallsyms *kallsyms, uint64_t start, uint64_t size, const char *name)
{
    if (!size || start + size < start)
        return;
    if (kallsyms->announced.count == MAX_ANNOUNCED) {
        forget_announced(kallsyms, 0, MAX_ANNOUNCED);
        kallsyms->read_time = 0;
    }
    vector_reserve(&kallsyms->announced, kallsyms->announced.count + 1);
    struct announced_symbol *symbols = kallsyms->announced.items;
    size_t end = COUNT_UP_TO(symbols, kallsyms->announced.count, start, start + size - 1), first = end;
    while (first && symbols[first - 1].start + symbols[first - 1].size > start)
        first--;
    forget_announced(kallsyms, first, end);
    memmove(symbols + first + 1, symbols + first, (kallsyms->announced.count++ - first) * sizeof(*symbols));
    symbols[first] = (struct announced_symbol){start, size, string_copy(name)};
}

bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_place *place)
{
    size_t after = COUNT_UP_TO(kallsyms->announced.items, kallsyms->announced.count, start, address);
    const struct announced_symbol *announced = after ? &kallsyms->announced.items[after - 1] : NULL;
    if (announced && address - announced->start < announced->size) {
        const char *module = text_starts_with(announced->name, "bpf_") ? "[bpf]" : KERNEL_MODULE_NAME;
        *place = (struct kernel_place){announced->name, module, announced->start};
        return true;
    }
    after = COUNT_UP_TO(kallsyms->entries.items, kallsyms->entries.count, start, address);
    const struct kallsyms_entry *entry = after ? &kallsyms->entries.items[after - 1] : NULL;
    if (!entry || !entry->name || address - entry->start > MAX_FUNCTION_SIZE ||
        (announced && announced->start >= entry->start))
        return false;
    const char *module =
        entry->module ? kallsyms->modules.entries.items[entry->module].text : KERNEL_MODULE_NAME;
    *place = (struct kernel_place){kallsyms->names.items + entry->name, module, entry->start};
    return true;
}
