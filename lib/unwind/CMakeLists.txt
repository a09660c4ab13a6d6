# Only this machine's file in arch/ has any code: the others are empty behind their #if.
smolder_module(unwind USES base elf source process PACKAGES libdw libelf libunwind-generic)
