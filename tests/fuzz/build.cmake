# The harnesses build with any compiler, to replay what fuzzing found. run.sh builds the fuzzer, with clang.
add_library(fuzz_harnesses OBJECT ${CMAKE_CURRENT_LIST_DIR}/harness.c ${CMAKE_CURRENT_LIST_DIR}/fuzzer.c)
target_include_directories(fuzz_harnesses PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fuzz_harnesses PUBLIC nvsim_core)
target_link_options(fuzz_harnesses INTERFACE LINKER:--wrap=nv_read_text)

add_executable(test_replay ${CMAKE_CURRENT_LIST_DIR}/test_replay.c)
target_link_libraries(test_replay PRIVATE fuzz_harnesses test_support)
add_test(NAME unit/test_fuzz_replay COMMAND test_replay)
set_tests_properties(unit/test_fuzz_replay PROPERTIES LABELS unit)

if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_harnesses)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
