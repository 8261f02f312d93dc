# The binary, with a command for each cmd_NAME.c. Help lists these first and any others after them.
set(command_order run info check sweep report compare calibrate import export train availability)

file(GLOB cli_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
file(GLOB found_commands RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/cmd_*.c)
list(TRANSFORM found_commands REPLACE "^cmd_(.*)\\.c$" "\\1")
set(found_commands ${command_order})
list(REMOVE_DUPLICATES command_order)

set(command_declarations "")
set(command_addresses "")
foreach(command IN LISTS command_order)
  if(command IN_LIST found_commands)
    string(APPEND command_declarations "extern const nv_command nv_command_${command};\n")
    string(APPEND command_addresses "&nv_command_${command}, ")
  endif()
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/commands.c.in generated/commands.c @ONLY)

set(manual_sources ${cli_sources})
list(FILTER manual_sources INCLUDE REGEX "/manual[^/]*$")
list(REMOVE_ITEM cli_sources ${manual_sources} ${CMAKE_CURRENT_LIST_DIR}/main.c)
add_library(nvsim_commands OBJECT ${cli_sources} ${PROJECT_BINARY_DIR}/generated/commands.c)
target_link_libraries(nvsim_commands PUBLIC nvsim_core)
add_executable(nvsim ${CMAKE_CURRENT_LIST_DIR}/main.c)
target_link_libraries(nvsim PRIVATE nvsim_commands)

# The man page and the shells' completion are written from the commands' own tables, by manual*.c.
add_executable(write_manual ${manual_sources})
target_link_libraries(write_manual PRIVATE nvsim_commands)
set(manual_files nvsim.1 nvsim.bash nvsim.zsh nvsim.fish)
list(TRANSFORM manual_files PREPEND ${PROJECT_BINARY_DIR}/generated/)
add_custom_command(
  OUTPUT ${manual_files}
  COMMAND write_manual ${CMAKE_CURRENT_LIST_DIR}/completion.bash
  DEPENDS write_manual ${CMAKE_CURRENT_LIST_DIR}/completion.bash
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/generated
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual_files})
