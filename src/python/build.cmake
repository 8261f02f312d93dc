# The Python package, which finds libnvsim through a link in its own folder. PYTHONPATH=build/python imports it.
file(GLOB python_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/nvsim/*.py ${CMAKE_CURRENT_LIST_DIR}/nvsim/py.typed)
set(python_build ${PROJECT_BINARY_DIR}/python/nvsim)
file(MAKE_DIRECTORY ${python_build})
foreach(python_file IN LISTS python_files)
  get_filename_component(name ${python_file} NAME)
  file(CREATE_LINK ${python_file} ${python_build}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../libnvsim.so ${python_build}/libnvsim.so SYMBOLIC)

# Where python3 looks under the prefix, which is known only when installing; failing that, where Debian's packages go.
include(GNUInstallDirs)
install(CODE [[
  execute_process(
    COMMAND python3 -I -c "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=';', end='')"
    OUTPUT_VARIABLE searched ERROR_QUIET)
  set(python_folder lib/python3/dist-packages)
  list(REVERSE searched)
  foreach(folder IN LISTS searched)
    string(FIND "${folder}" "${CMAKE_INSTALL_PREFIX}/lib/" at)
    if(at EQUAL 0)
      file(RELATIVE_PATH python_folder "${CMAKE_INSTALL_PREFIX}" "${folder}")
    endif()
  endforeach()]])
install(FILES ${python_files} DESTINATION \${python_folder}/nvsim)
install(CODE "set(library \"${CMAKE_INSTALL_LIBDIR}/libnvsim.so.${PROJECT_VERSION_MAJOR}\")")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  get_filename_component(library "${library}" ABSOLUTE BASE_DIR "${prefix}")
  file(RELATIVE_PATH to_library "${prefix}/${python_folder}/nvsim" "${library}")
  file(CREATE_LINK "${to_library}" "$ENV{DESTDIR}${prefix}/${python_folder}/nvsim/libnvsim.so" SYMBOLIC)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/${python_folder}/nvsim/libnvsim.so")]])
