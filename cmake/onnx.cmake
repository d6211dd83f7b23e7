# Defines onnxtrim_onnx: ONNX's C++ core, installed or compiled from the sources in the onnx wheel.
set(ONNXTRIM_ONNX_VERSION 1.24.0)
set(onnx_root ${PROJECT_BINARY_DIR}/onnx-core)

find_package(ONNX ${ONNXTRIM_ONNX_VERSION} EXACT CONFIG QUIET)
if(ONNX_FOUND)
  add_library(onnxtrim_onnx INTERFACE)
  target_link_libraries(onnxtrim_onnx INTERFACE ONNX::onnx ONNX::onnx_proto)
  target_include_directories(onnxtrim_onnx SYSTEM INTERFACE ${onnx_root})
  get_target_property(onnx_include_dirs ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
  find_path(onnx_definitions operator_sets.h PATHS ${onnx_include_dirs} PATH_SUFFIXES onnx/defs NO_CACHE REQUIRED)
else()
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.metadata as m; d = m.distribution('onnx'); print(d.version, d.locate_file('onnx'), sep=';')"
    OUTPUT_VARIABLE wheel OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(POP_FRONT wheel wheel_version wheel_dir)
  if(NOT wheel_version STREQUAL ONNXTRIM_ONNX_VERSION)
    message(FATAL_ERROR "ONNX's sources are missing: ${Python_EXECUTABLE} -m pip install onnx==${ONNXTRIM_ONNX_VERSION}")
  endif()

  # pip's build environment has a new path each time; a copy keeps the objects cacheable.
  file(COPY ${wheel_dir}/ DESTINATION ${onnx_root}/onnx FILES_MATCHING
    PATTERN *.cc PATTERN *.h PATTERN *.proto PATTERN *.in
    PATTERN backend EXCLUDE PATTERN test EXCLUDE PATTERN __pycache__ EXCLUDE PATTERN cpp2py_export.cc EXCLUDE)
  string(REPLACE . ";" version_parts ${ONNXTRIM_ONNX_VERSION})
  list(POP_FRONT version_parts ONNX_VERSION_MAJOR ONNX_VERSION_MINOR ONNX_VERSION_PATCH)
  set(ONNX_VERSION ${ONNXTRIM_ONNX_VERSION})
  configure_file(${onnx_root}/onnx/common/version.h.in ${onnx_root}/onnx/common/version.h)
  file(GLOB_RECURSE onnx_sources ${onnx_root}/onnx/*.cc)
  list(FILTER onnx_sources EXCLUDE REGEX "\\.pb\\.cc$")

  # Our own package name lets us load beside onnx, torch and onnxruntime.
  foreach(name onnx-ml onnx-data onnx-operators-ml)
    file(READ ${wheel_dir}/${name}.proto proto)
    string(REPLACE "package onnx;" "package onnxtrim_onnx;" proto "${proto}")
    file(CONFIGURE OUTPUT ${onnx_root}/protos/onnx/${name}.proto CONTENT "${proto}" @ONLY)
    add_custom_command(
      OUTPUT ${onnx_root}/onnx/${name}.pb.cc ${onnx_root}/onnx/${name}.pb.h
      COMMAND protobuf::protoc -I ${onnx_root}/protos --cpp_out ${onnx_root} ${onnx_root}/protos/onnx/${name}.proto
      DEPENDS ${onnx_root}/protos/onnx/${name}.proto)
    list(APPEND onnx_sources ${onnx_root}/onnx/${name}.pb.cc)
  endforeach()

  add_library(onnxtrim_onnx STATIC ${onnx_sources})
  target_include_directories(onnxtrim_onnx SYSTEM PUBLIC ${onnx_root})
  target_compile_definitions(onnxtrim_onnx PUBLIC
    ONNX_NAMESPACE=onnxtrim_onnx ONNX_ML=1 ONNX_USE_LITE_PROTO=1
    __ONNX_NO_DOC_STRINGS __ONNX_DISABLE_STATIC_REGISTRATION)
  if(ONNXTRIM_ONNX_ARCHIVE)
    set_source_files_properties(${onnx_sources} PROPERTIES HEADER_FILE_ONLY ON)
    set_target_properties(onnxtrim_onnx PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_link_libraries(onnxtrim_onnx PUBLIC ${ONNXTRIM_ONNX_ARCHIVE} protobuf::libprotobuf-lite)
  if(NOT MSVC)
    target_compile_options(onnxtrim_onnx PRIVATE -w)
    set(cold_sources ${onnx_sources})
    list(FILTER cold_sources INCLUDE REGEX "/(defs|version_converter)/")
    set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
  endif()
  set(onnx_definitions ${onnx_root}/onnx/defs)
endif()

# An index of ONNX's schemas, sorted by name, so that a run builds only those that its model uses.
set(schema_index)
foreach(header operator_sets.h operator_sets_ml.h)
  file(STRINGS ${onnx_definitions}/${header} declarations REGEX "^class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME")
  string(REGEX MATCHALL "\\([A-Za-z]+, [0-9]+, [A-Za-z0-9_]+\\)" entries "${declarations}")
  list(TRANSFORM entries REPLACE "\\((.+), (.+), (.+)\\)" "ONNXTRIM_SCHEMA(\\3 , \\1, \\2)")
  list(APPEND schema_index ${entries})
endforeach()
list(REMOVE_DUPLICATES schema_index)
list(SORT schema_index)
list(JOIN schema_index "\n" schema_index)
file(CONFIGURE OUTPUT ${onnx_root}/onnxtrim_schema_index.inc CONTENT "${schema_index}\n")
