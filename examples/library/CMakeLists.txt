cmake_minimum_required(VERSION 3.16)
project(lost_links LANGUAGES C)

find_package(nvsim 1 REQUIRED)
add_executable(lost_links lost_links.c)
target_link_libraries(lost_links PRIVATE nvsim::nvsim)
