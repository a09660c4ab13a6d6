if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(unported "^runtime/(go|hotspot|luajit)/")
endif()
# The files in arch/ for other processors are empty behind their #if, except for what tests run everywhere.
smolder_module(unwind USES base elf source process PACKAGES libdw libelf libunwind-generic EXCLUDE ${unported})

if(NOT unported)
  find_library(ZYDIS_LIBRARY Zydis)
  if(NOT ZYDIS_LIBRARY)
    message(FATAL_ERROR "The library Zydis is missing. Install it with scripts/install-packages build")
  endif()
  target_link_libraries(smolder_unwind PUBLIC ${ZYDIS_LIBRARY})
endif()
