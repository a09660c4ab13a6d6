find_program(SMOLDER_SCDOC scdoc)
if(NOT SMOLDER_SCDOC OR CMAKE_CROSSCOMPILING)
  message(STATUS "Building without man pages, which need scdoc and programs that can run here")
  return()
endif()

set(pages smolder.1 smolder-addr2line.1 smolderd.8)
foreach(page ${pages})
  add_custom_command(OUTPUT ${page}.gz DEPENDS ${page}.scd insert-options.awk smolder smolderd VERBATIM
    COMMAND awk -v programs=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} -f ${CMAKE_CURRENT_SOURCE_DIR}/insert-options.awk
            ${CMAKE_CURRENT_SOURCE_DIR}/${page}.scd > ${page}.whole
    COMMAND ${SMOLDER_SCDOC} < ${page}.whole > ${page}
    COMMAND gzip -9nf ${page})
  string(REGEX MATCH ".$" section ${page})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
list(TRANSFORM pages APPEND .gz)
add_custom_target(man_pages ALL DEPENDS ${pages})
