smolder_module(symbolize USES profile elf PACKAGES libdeflate libdw libelf liblzma EXCLUDE "\\.bpf\\.c$")
smolder_bpf_programs(smolder_symbolize)

find_library(IBERTY_LIBRARY iberty)
if(NOT IBERTY_LIBRARY)
  message(FATAL_ERROR "The library libiberty is missing. Install it with scripts/install-packages build")
endif()
target_link_libraries(smolder_symbolize PUBLIC ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
