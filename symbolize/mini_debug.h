/* MiniDebugInfo: the symbols that Fedora and its kin compress into .gnu_debugdata. */
#pragma once

#include "lib/elf/sections.h"

/* Returns them as an ELF file in memory, or -1. */
int mini_debug_unpack(const struct elf_sections *binary);
