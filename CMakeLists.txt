cmake_minimum_required(VERSION 3.16)
project(nvsim VERSION 1.1.0 DESCRIPTION "A simulator of GPU interconnects" LANGUAGES C CXX)

option(NVSIM_TESTS "Build the tests" ON)
option(NVSIM_WERROR "Treat warnings as errors" OFF)
option(NVSIM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# Assertions guard the simulation's own books, so they stay in release builds.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Fused multiply-adds would make results differ between processors.
add_compile_options(-Wall -Wextra -Wconversion -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE NVSIM_VERSION="${PROJECT_VERSION}")
if(NVSIM_WERROR)
  add_compile_options(-Werror)
endif()
if(NVSIM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_compile_definitions(NVSIM_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SIMGRID REQUIRED IMPORTED_TARGET simgrid)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "^src/(cli|api)/")
add_library(nvsim_core STATIC ${core_sources})
target_include_directories(nvsim_core PUBLIC src include)
target_link_libraries(nvsim_core PUBLIC PkgConfig::SIMGRID PkgConfig::CJSON PkgConfig::EXPAT PkgConfig::YAJL
                      PkgConfig::ZLIB Threads::Threads m)

# A folder that generates sources or adds targets says so in its own build.cmake.
file(GLOB_RECURSE folder_builds CONFIGURE_DEPENDS src/build.cmake)
foreach(folder_build IN LISTS folder_builds)
  include(${folder_build})
endforeach()
include(src/package.cmake)

if(NVSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
