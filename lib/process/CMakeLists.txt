smolder_module(process USES base elf)
