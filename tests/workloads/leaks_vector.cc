// Leaks a megabyte from deep inside inlined library code.
#include <vector>

__attribute__((noinline, flatten)) std::vector<char> *remember()
{
    auto *cache = new std::vector<char>;
    cache->reserve(1000000);
    return cache;
}

int main()
{
    return remember()->data() == nullptr;
}
