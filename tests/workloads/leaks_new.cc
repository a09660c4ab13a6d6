// Leaks 1,156 bytes in 3 blocks through the forms of new, and frees the rest.
#include <csetjmp>
#include <cstdlib>
#include <new>
#include <sys/resource.h>

struct alignas(128) Aligned {
    char bytes[128];
};

template <typename Type> static Type *use(Type *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

extern "C" __attribute__((noinline)) void with_new()
{
    use(new char[1024]);
    use(new (std::nothrow) int);
    use(new Aligned);
    delete[] use(new char[2048]);
    delete use(new (std::nothrow) long);
    delete use(new Aligned);
}

// No machine has that much, and yet it is a size that an address space could hold.
static const std::size_t too_much = std::size_t{1} << 46;
static std::jmp_buf escape;

template <typename Allocate> static void survive(Allocate allocate)
{
    const std::new_handler handlers[] = {nullptr, [] { throw std::bad_alloc(); },
                                         [] { std::longjmp(escape, 1); }};
    for (std::new_handler handler : handlers) {
        std::set_new_handler(handler);
        try {
            if (!setjmp(escape) && use(allocate()))
                std::abort();
        } catch (const std::bad_alloc &) {
        }
    }
}

// With an argument, it first survives each way in which a new can fail.
int main(int argc, char **)
{
    if (argc > 1) {
        const rlimit limit = {too_much, too_much};
        setrlimit(RLIMIT_AS, &limit);
        survive([] { return operator new(too_much); });
        survive([] { return operator new[](too_much << 16); });
        survive([] { return operator new (too_much, std::align_val_t{128}); });
        survive([] { return operator new(too_much, std::nothrow); });
    }
    with_new();
    return 0;
}
