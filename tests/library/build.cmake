# This Check program links the shared library, and none of the simulator's own code.
add_executable(test_library ${CMAKE_CURRENT_LIST_DIR}/test_library.c support/suite.c)
target_include_directories(test_library PRIVATE .)
target_compile_definitions(test_library PRIVATE
  NVSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}" NVSIM_LOCALE_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(test_library PRIVATE nvsim_library PkgConfig::CHECK Threads::Threads m)
add_test(NAME unit/test_library COMMAND test_library)
set_tests_properties(unit/test_library PROPERTIES LABELS unit)

# A locale with a decimal comma, since a system need have none. localedef warns of all that it leaves out.
execute_process(COMMAND localedef -c -f ${CMAKE_CURRENT_LIST_DIR}/comma.charmap -i ${CMAKE_CURRENT_LIST_DIR}/comma.locale
                        ${CMAKE_CURRENT_BINARY_DIR}/comma OUTPUT_QUIET ERROR_QUIET)

# The example is built with the project's warnings, and so is linted too.
add_executable(lost_links ${PROJECT_SOURCE_DIR}/examples/library/lost_links.c)
target_link_libraries(lost_links PRIVATE nvsim_library)
