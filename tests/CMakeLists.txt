pkg_check_modules(CHECK IMPORTED_TARGET check)
find_package(Python3 COMPONENTS Interpreter)
if(NOT CHECK_FOUND OR NOT Python3_FOUND)
  message(FATAL_ERROR "The tests need Check and Python 3. Install them, or add -DNVSIM_TESTS=OFF.")
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC NVSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC nvsim_core PkgConfig::CHECK)

# unit/ mirrors src/. Each test_NAME.c in it is a Check program, built at the same path under build/tests/.
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(folder ${source} DIRECTORY)
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE / _ target ${folder}/${name})
  add_executable(${target} ${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(${target} PRIVATE test_support)
  add_test(NAME ${folder}/${name} COMMAND ${target} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${folder}/${name} PROPERTIES LABELS unit)
endforeach()

# Each cli/test_NAME.py drives the binary as a user does.
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
if(NVSIM_SANITIZE) # a sanitized library cannot be loaded into an interpreter
  list(FILTER cli_tests EXCLUDE REGEX "/test_python\\.py$")
endif()
foreach(source IN LISTS cli_tests)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME cli/${name} COMMAND Python3::Interpreter -B -m unittest ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(cli/${name} PROPERTIES LABELS cli ENVIRONMENT NVSIM=${PROJECT_BINARY_DIR}/nvsim)
endforeach()

# The longest start first, so that no core is left idle at the end.
foreach(name diagnosis grains docs sweep faults job_availability fold compare replay)
  set_tests_properties(cli/test_${name} PROPERTIES COST 100)
endforeach()

# Any other folder of tests adds its own targets in its build.cmake, whose paths start from
# ${CMAKE_CURRENT_LIST_DIR}.
file(GLOB folder_builds CONFIGURE_DEPENDS */build.cmake)
foreach(folder_build IN LISTS folder_builds)
  include(${folder_build})
endforeach()
