# The native fronts, and what `cmake --install` makes of them.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_subdirectory(bindings/c)
add_subdirectory(bindings/native)

# The C++ library is the core's own archive, so nothing compiles twice.
install(TARGETS onnxtrim_c onnxtrim_command EXPORT onnxtrim)
install(TARGETS onnxtrim_core)
if(NOT ONNX_FOUND)
  install(TARGETS onnxtrim_onnx)
endif()
if(TARGET libprotobuf-lite)
  install(TARGETS libprotobuf-lite)
endif()
write_notices(${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES onnxtrim_c onnxtrim_command onnxtrim_mingw)
install(FILES LICENSE ${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES TYPE DOC)
install(DIRECTORY include/ bindings/c/include/ TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/onnxtrim)
set_target_properties(onnxtrim_c PROPERTIES EXPORT_NAME c)
set_target_properties(onnxtrim_command PROPERTIES EXPORT_NAME command)
target_include_directories(onnxtrim_c INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(EXPORT onnxtrim NAMESPACE onnxtrim:: FILE onnxtrim-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/onnxtrim-config.cmake.in onnxtrim-config.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(onnxtrim-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/onnxtrim-config.cmake ${PROJECT_BINARY_DIR}/onnxtrim-config-version.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/onnxtrim.pc.in onnxtrim.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/onnxtrim.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
