#include "lib/source/bpf/allocator.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/elf/symbols.h"
#include "lib/source/bpf/probe_site.h"

enum {
    MAX_NAME_BYTES = 256 << 20,
    MAX_FUNCTIONS = 128,
};

static const struct {
    const char *name;
    enum heap_role role;
} c_functions[] = {
    {"free", HEAP_FREE},       {"free_sized", HEAP_FREE},       {"free_aligned_sized", HEAP_FREE},
    {"dallocx", HEAP_FREE},    {"sdallocx", HEAP_FREE},         {"realloc", HEAP_RESIZE},
    {"rallocx", HEAP_RESIZE},  {"malloc", HEAP_ALLOCATE_ALONE}, {"mallocx", HEAP_ALLOCATE},
    {"valloc", HEAP_ALLOCATE}, {"pvalloc", HEAP_ALLOCATE},      {"calloc", HEAP_ALLOCATE_ARRAY},
    {"memalign", HEAP_ALIGN},  {"aligned_alloc", HEAP_ALIGN},   {"posix_memalign", HEAP_ALIGN_INTO},
};

/* The forms of new that follow the size. The one that takes an address allocates nothing. */
static const char *const new_suffixes[] = {"", "RKSt9nothrow_t", "St11align_val_t",
                                           "St11align_val_tRKSt9nothrow_t"};
static const char *const delete_suffixes[] = {
    "", "m", "RKSt9nothrow_t", "St11align_val_t", "mSt11align_val_t", "St11align_val_tRKSt9nothrow_t"};

struct search {
    struct elf_sections sections;
    struct elf_image image;
    struct allocator found, operators;
    bool is_jemalloc, is_glibc;
};

static void add_function(struct allocator *allocator, struct allocator_function function)
{
    vector_for_each (known, &allocator->functions)
        if (known->offset == function.offset)
            return;
    if (allocator->functions.count < MAX_FUNCTIONS)
        vector_push(&allocator->functions, function);
}

static void add_symbol(const struct search *search, struct allocator *to, uint64_t address,
                       enum heap_role role)
{
    vector_for_each (segment, &search->image.segments) {
        uint64_t into = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && into < segment->p_filesz)
            add_function(to, (struct allocator_function){segment->p_offset + into, role, address});
    }
}

static bool is_among(const char *text, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equals(text, choices[i]))
            return true;
    return false;
}

static void consider(struct search *search, const char *name, uint64_t address)
{
    if ((text_starts_with(name, "_Znwm") || text_starts_with(name, "_Znam")) &&
        is_among(name + strlen("_Znwm"), new_suffixes, ARRAY_LENGTH(new_suffixes)))
        add_symbol(search, &search->operators, address, HEAP_NEW);
    if ((text_starts_with(name, "_ZdlPv") || text_starts_with(name, "_ZdaPv")) &&
        is_among(name + strlen("_ZdlPv"), delete_suffixes, ARRAY_LENGTH(delete_suffixes)))
        add_symbol(search, &search->operators, address, HEAP_FREE);

    if (text_equals(name, "pthread_exit") || text_equals(name, "__pthread_exit"))
        add_symbol(search, &search->found, address, HEAP_END_THREAD);
    search->is_glibc |= text_equals(name, "__libc_memalign");
    /* jemalloc is often built with a prefix. */
    if (text_starts_with(name, "je_"))
        name += strlen("je_");
    else if (text_starts_with(name, "_rjem_"))
        name += strlen("_rjem_");
    search->is_jemalloc |= text_equals(name, "mallocx");
    for (size_t i = 0; i < ARRAY_LENGTH(c_functions); i++)
        if (text_equals(name, c_functions[i].name))
            add_symbol(search, &search->found, address, c_functions[i].role);
}

static void search_table(struct search *search, uint32_t type)
{
    SCOPED(elf_symbols_deinit) struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, &search->sections, type) ||
        !elf_symbols_load_names(&symbols, MAX_NAME_BYTES))
        return;
    for (const Elf64_Sym *symbol; (symbol = elf_symbols_next(&symbols));)
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF)
            consider(search, elf_symbol_name(&symbols, symbol), symbol->st_value);
}

static int compare_roles(const void *left, const void *right)
{
    return COMPARE(((const struct allocator_function *)left)->role,
                   ((const struct allocator_function *)right)->role);
}

void allocator_init(struct allocator *allocator, int fd)
{
    struct search search = {0};
    if (elf_sections_init(&search.sections, fd) && search.sections.is_64_bit &&
        search.sections.machine == EM_X86_64 && elf_image_init(&search.image, fd)) {
        search_table(&search, SHT_DYNSYM);
        search_table(&search, SHT_SYMTAB);
    }
    /* Other operators call malloc and free. */
    if (search.is_jemalloc)
        vector_for_each (function, &search.operators.functions)
            add_function(&search.found, *function);
    bool frees = false;
    vector_for_each (function, &search.found.functions) {
        frees |= function->role == HEAP_FREE;
        function->offset += probe_site_offset(fd, function->offset);
        /* An unknown malloc may be a wrapper. */
        if (function->role == HEAP_ALLOCATE_ALONE && !search.is_glibc && !search.is_jemalloc)
            function->role = HEAP_ALLOCATE;
    }
    vector_sort(&search.found.functions, compare_roles);
    if (!frees)
        allocator_deinit(&search.found);
    *allocator = search.found;
    allocator_deinit(&search.operators);
    elf_image_deinit(&search.image);
    elf_sections_deinit(&search.sections);
}

void allocator_deinit(struct allocator *allocator)
{
    vector_deinit(&allocator->functions);
}
