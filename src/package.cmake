# What `cmake --install` and `cpack` deliver. No installed file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/generated)
set(data_dir ${CMAKE_INSTALL_DATADIR}/nvsim)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nvsim)

# A SimGrid that was built from source is still found after installing.
set_target_properties(nvsim nvsim_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS nvsim)
install(TARGETS nvsim_library EXPORT nvsim INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/nvsim TYPE INCLUDE)

install(EXPORT nvsim NAMESPACE nvsim:: FILE nvsim-config.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(${generated}/nvsim-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/nvsim-config-version.cmake DESTINATION ${cmake_dir})
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(src/api/nvsim.pc.in ${generated}/nvsim.pc @ONLY)
install(FILES ${generated}/nvsim.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY topologies examples DESTINATION ${data_dir}
        REGEX "/examples/(quickstart\\.sh|setup\\.sh|.*/build|__pycache__)$" EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC OPTIONAL)
# The docs link to ../topologies and ../examples, as they do in the source tree.
file(RELATIVE_PATH doc_to_data ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/nvsim)
foreach(folder topologies examples)
  file(CREATE_LINK ${doc_to_data}/${folder} ${generated}/${folder} SYMBOLIC)
  install(FILES ${generated}/${folder} TYPE DOC)
endforeach()

install(FILES ${generated}/nvsim.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/nvsim.bash RENAME nvsim DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${generated}/nvsim.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Under /usr, Debian's zsh looks in a folder of its own. The prefix is known only when installing.
install(CODE [[
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES "/usr$" AND EXISTS /etc/debian_version)
    set(zsh_folder vendor-completions)
  endif()]])
install(FILES ${generated}/nvsim.zsh RENAME _nvsim DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_VENDOR "nvsim maintainers")
set(CPACK_PACKAGE_CONTACT "nvsim maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "simulator of GPU interconnects")
set(CPACK_PACKAGE_DESCRIPTION
    "nvsim simulates NVLink, NVSwitch, PCIe, InfiniBand and Ethernet, with NCCL's
collectives, faults and recovery. This package holds the command, the C
library with its header, and the shipped machines.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # dependencies come from what the binaries really link
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
