smolder_module(http USES base)

# Only libcurl's headers: the library is loaded on first use.
pkg_check_modules(libcurl QUIET libcurl)
if(NOT libcurl_FOUND)
  message(FATAL_ERROR "The library libcurl is missing. Install it with scripts/install-packages build")
endif()
target_include_directories(smolder_http SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
target_link_libraries(smolder_http PUBLIC ${CMAKE_DL_LIBS})
