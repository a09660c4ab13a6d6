cmake_minimum_required(VERSION 3.18)
project(smolder VERSION 0.2.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(SMOLDER_WERROR "Treat warnings as errors" OFF)
option(SMOLDER_TESTS "Build the tests and their workloads" OFF)
set(SMOLDER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(SMOLDER_BUNDLE "" CACHE PATH "For scripts/release: a folder of libraries and licences to install too")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(SMOLDER_BUNDLE)
  # Unlike a RUNPATH, an RPATH also finds what those libraries need. After setcap, only its second part counts.
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib/smolder" /usr/lib/smolder)
  add_link_options(-Wl,--disable-new-dtags)
  install(DIRECTORY ${SMOLDER_BUNDLE}/ DESTINATION .)
endif()

include(GNUInstallDirs)
include(cmake/Modules.cmake)
include(cmake/Optional.cmake)
include(cmake/Bpf.cmake)

# Lowest layer first: docs/architecture.md says what each may use.
foreach(module
    lib/base
    lib/profile lib/elf lib/http
    lib/source lib/process lib/pprof lib/store symbolize render
    lib/import lib/export lib/explain lib/timeline lib/source_text lib/unwind
    lib/collect lib/annotate
    daemon cli)
  add_subdirectory(${module})
endforeach()
add_subdirectory(packaging)

if(SMOLDER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
