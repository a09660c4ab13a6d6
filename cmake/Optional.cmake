# The libraries that Smolder can be built without. Each costs one feature, which `smolder doctor` names too.

# smolder_optional(NAME FOUND NEEDS LOSS)
#
# Sets HAVE_NAME to 1 if the variable FOUND is true and the option SMOLDER_NAME is on, and otherwise to 0.
# Whatever links to smolder_with_NAME gets it as a macro.
function(smolder_optional name found needs loss)
  option(SMOLDER_${name} "Use ${needs}, if found" ON)
  set(have 1)
  if(NOT (SMOLDER_${name} AND ${found}))
    set(have 0)
    message(NOTICE "Building without ${needs}: ${loss}")
    set_property(GLOBAL APPEND_STRING PROPERTY SMOLDER_LEFT_OUT "{\"${needs}\", \"${loss}\"},")
  endif()
  set(HAVE_${name} ${have} PARENT_SCOPE)
  add_library(smolder_with_${name} INTERFACE)
  target_compile_definitions(smolder_with_${name} INTERFACE HAVE_${name}=${have})
endfunction()

find_program(SMOLDER_CLANG clang)
find_program(SMOLDER_BPFTOOL bpftool PATHS /usr/sbin /sbin)
pkg_check_modules(libbpf QUIET IMPORTED_TARGET GLOBAL libbpf>=1.0)
# An old bpftool cannot link, and Ubuntu's is a wrapper that fails unless the running kernel's tools are there.
execute_process(COMMAND ${SMOLDER_BPFTOOL} gen help OUTPUT_QUIET ERROR_VARIABLE bpftool_help)
if(SMOLDER_CLANG AND libbpf_FOUND AND bpftool_help MATCHES "gen object")
  set(bpf_found ON)
endif()
smolder_optional(BPF bpf_found "BPF (libbpf 1.0, bpftool 5.13 and clang)"
  "no --off-cpu, --wall, --heap, waits in history or frames of Lua, Node, PHP, Python or Ruby")
if(HAVE_BPF)
  target_link_libraries(smolder_with_BPF INTERFACE PkgConfig::libbpf)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(ZYDIS_LIBRARY Zydis)
  find_file(ZYDIS_HEADER Zydis/Zydis.h)
  if(ZYDIS_LIBRARY AND ZYDIS_HEADER)
    file(STRINGS ${ZYDIS_HEADER} zydis_found REGEX "define ZYDIS_VERSION .*0x0004")
  endif()
  smolder_optional(ZYDIS zydis_found "Zydis 4"
    "no annotate --asm, --heap or Ruby frames, and stacks in assembly, Java and Node may end early or lack a frame at the top")
else()
  add_library(smolder_with_ZYDIS INTERFACE)
  target_compile_definitions(smolder_with_ZYDIS INTERFACE HAVE_ZYDIS=0)
endif()
if(HAVE_ZYDIS)
  target_link_libraries(smolder_with_ZYDIS INTERFACE ${ZYDIS_LIBRARY})
endif()

# Only the headers of these two are used: the libraries are loaded on first use.
pkg_check_modules(jansson QUIET jansson)
smolder_optional(JANSSON jansson_FOUND Jansson "no imports from JSON or names of containers")
target_include_directories(smolder_with_JANSSON SYSTEM INTERFACE ${jansson_INCLUDE_DIRS})

pkg_check_modules(libunwind QUIET libunwind-generic)
smolder_optional(LIBUNWIND libunwind_FOUND libunwind "no --call-graph libunwind")
target_include_directories(smolder_with_LIBUNWIND SYSTEM INTERFACE ${libunwind_INCLUDE_DIRS})
