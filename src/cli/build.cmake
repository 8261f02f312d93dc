# The binary, with a command for each cmd_NAME.c. Help lists these first and any others after them.
set(command_order run info check sweep report compare calibrate import export train availability)

file(GLOB cli_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
file(GLOB found_commands RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/cmd_*.c)
list(TRANSFORM found_commands REPLACE "^cmd_(.*)\\.c$" "\\1")
list(APPEND command_order ${found_commands})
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

add_executable(nvsim ${cli_sources} ${PROJECT_BINARY_DIR}/generated/commands.c)
target_link_libraries(nvsim PRIVATE nvsim_core)
