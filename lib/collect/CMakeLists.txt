smolder_module(collect USES base profile elf source process symbolize unwind)
