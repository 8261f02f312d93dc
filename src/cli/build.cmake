# The binary.
file(GLOB cli_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
set(manual_sources ${cli_sources})
list(FILTER manual_sources INCLUDE REGEX "/manual[^/]*$")
list(REMOVE_ITEM cli_sources ${manual_sources} ${CMAKE_CURRENT_LIST_DIR}/main.c)
add_library(nvsim_cli OBJECT ${cli_sources})
target_link_libraries(nvsim_cli PUBLIC nvsim_core)
add_executable(nvsim ${CMAKE_CURRENT_LIST_DIR}/main.c)
target_link_libraries(nvsim PRIVATE nvsim_cli)

# The man page and the shells' completion are written from the commands' own tables, by manual*.c.
add_executable(write_manual ${manual_sources})
target_link_libraries(write_manual PRIVATE nvsim_cli)
set(manual_files nvsim.1 nvsim.bash nvsim.zsh nvsim.fish)
list(TRANSFORM manual_files PREPEND ${PROJECT_BINARY_DIR}/generated/)
add_custom_command(
  OUTPUT ${manual_files}
  COMMAND write_manual ${CMAKE_CURRENT_LIST_DIR}/completion.bash
  DEPENDS write_manual ${CMAKE_CURRENT_LIST_DIR}/completion.bash
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/generated
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual_files})
