smolder_module(elf USES base)
