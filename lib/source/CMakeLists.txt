smolder_module(source USES base elf)
