execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(onnxtrim_python STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS)
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
add_sources(onnxtrim_python ${CMAKE_CURRENT_SOURCE_DIR} OPTIMIZATION -O1 SOURCES ${sources})
set_target_properties(onnxtrim_python PROPERTIES OUTPUT_NAME _core)
target_link_libraries(onnxtrim_python PRIVATE onnxtrim_core onnxtrim_warnings)

# Only the entry point is exported, so that our ONNX never meets the one in onnx, torch or onnxruntime.
if(APPLE)
  target_link_options(onnxtrim_python PRIVATE LINKER:-exported_symbol,_PyInit__core LINKER:-dead_strip)
elseif(UNIX)
  target_link_options(onnxtrim_python PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections LINKER:--as-needed)
endif()

file(GLOB licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
add_notice(onnxtrim_python "nanobind (https://github.com/wjakob/nanobind)" BSD-3-Clause ${licence})
# nanobind brings this library, whose licence stands only at the top of each header.
file(READ ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "#ifndef" licence_end)
string(SUBSTRING "${header}" 0 ${licence_end} header)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin_map_licence "${header}")
add_notice(onnxtrim_python "robin-map (https://github.com/Tessil/robin-map)" MIT
  ${CMAKE_CURRENT_BINARY_DIR}/robin_map_licence)
write_notices(${CMAKE_CURRENT_BINARY_DIR}/THIRD_PARTY_NOTICES onnxtrim_python)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/THIRD_PARTY_NOTICES DESTINATION onnxtrim COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS onnxtrim_python LIBRARY DESTINATION onnxtrim COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY onnxtrim DESTINATION . COMPONENT python EXCLUDE_FROM_ALL PATTERN __pycache__ EXCLUDE)

# A Windows process cannot become another, so there the command is the entry point in pyproject.toml.
if(NOT WIN32)
  add_executable(onnxtrim_launcher launcher/main.cc ../native/interruptible_host.cc)
  set_target_properties(onnxtrim_launcher PROPERTIES OUTPUT_NAME onnxtrim)
  target_link_libraries(onnxtrim_launcher PRIVATE onnxtrim_core onnxtrim_warnings)
  if(APPLE)
    target_link_options(onnxtrim_launcher PRIVATE LINKER:-dead_strip)
  else()
    target_link_options(onnxtrim_launcher PRIVATE LINKER:--gc-sections LINKER:--as-needed)
  endif()
  add_dependencies(onnxtrim_python onnxtrim_launcher)
  if(SKBUILD)
    install(TARGETS onnxtrim_launcher DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
    install(PROGRAMS launcher/onnxtrim-script DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  endif()
endif()
