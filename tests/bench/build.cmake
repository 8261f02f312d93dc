# Built on request, for choices.py.
add_executable(bench_plans EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/plans.c)
target_link_libraries(bench_plans PRIVATE nvsim_core)
