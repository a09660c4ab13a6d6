smolder_module(elf USES base PACKAGES libdeflate libzstd)
