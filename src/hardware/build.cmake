# Builds the hardware data and the shipped topologies into the library.
set(shipped_root ${PROJECT_SOURCE_DIR}/topologies)
file(GLOB shipped_files CONFIGURE_DEPENDS
     ${shipped_root}/*.json ${shipped_root}/hardware/*.json ${shipped_root}/parts/*.json)
# The list is a dependency too, so that removing a file rebuilds the table.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/shipped_files.txt CONTENT "${shipped_files}")
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/shipped_files.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${shipped_root} -DLIST=${PROJECT_BINARY_DIR}/shipped_files.txt
          -DOUTPUT=${PROJECT_BINARY_DIR}/shipped_files.c -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${shipped_files} ${PROJECT_BINARY_DIR}/shipped_files.txt ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  VERBATIM)
target_sources(nvsim_core PRIVATE ${PROJECT_BINARY_DIR}/shipped_files.c)
