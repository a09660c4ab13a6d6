if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(unported "^runtime/(go|hotspot|luajit)/")
endif()
# The files in arch/ for other processors are empty behind their #if, except for what tests run everywhere.
smolder_module(unwind USES base elf source process PACKAGES libdw libelf libunwind-generic EXCLUDE ${unported})
