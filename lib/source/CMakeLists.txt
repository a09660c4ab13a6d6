smolder_module(source USES base elf EXCLUDE "\\.bpf\\.c$")
smolder_bpf_programs(smolder_source)
