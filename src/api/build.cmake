# libnvsim, the shared library behind include/nvsim/.
file(GLOB api_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(nvsim_library SHARED ${api_sources})
target_include_directories(nvsim_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(nvsim_library PRIVATE nvsim_core)
target_link_options(nvsim_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(nvsim_library PROPERTIES
  OUTPUT_NAME nvsim EXPORT_NAME nvsim VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
