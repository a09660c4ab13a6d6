// Leaks 1,156 bytes in 3 blocks through the forms of new, and frees the rest.
#include <new>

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

// With an argument, it first survives a new that throws.
int main(int argc, char **)
{
    try {
        if (argc > 1)
            return use(new char[static_cast<std::size_t>(argc) << 60]) != nullptr;
    } catch (const std::bad_alloc &) {
    }
    with_new();
    return 0;
}
