// usage: templates MILLISECONDS. Spins under C++ and Rust names, and is itself slow to compile.
#include <cstdlib>
#ifdef SLOW_TO_COMPILE
#include <regex>

bool matches(const std::string &text)
{
    return std::regex_match(text, std::regex("a+b"));
}
#endif

#include "burn.h"

void rust_function(int milliseconds) __asm__("_ZN5shelf5Stock5count17h0123456789abcdefE");

FRAME void rust_function(int milliseconds)
{
    burn(milliseconds);
}

namespace shop
{
template <typename Item> struct Basket {
    FRAME static void weigh(Item milliseconds)
    {
        rust_function(milliseconds);
        KEEP_FRAME();
    }
};
} // namespace shop

int main(int argc, char **argv)
{
    shop::Basket<int>::weigh(argc > 1 ? std::atoi(argv[1]) : 0);
    return 0;
}
