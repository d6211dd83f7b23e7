# Defines onnxtrim_onnx: ONNX's C++ core, installed or compiled from the sources in the onnx wheel.
set(ONNXTRIM_ONNX_VERSION ${pinned_onnx_version})
set(onnx_root ${PROJECT_BINARY_DIR}/onnx-core)

# Sets a variable to the folder that holds the wheel's contents. Python 3.10 cannot install it, but can download it.
function(find_onnx_wheel variable)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.metadata as m; d = m.distribution('onnx'); print(d.version, d.locate_file(''), sep=';')"
    OUTPUT_VARIABLE installed OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  list(POP_FRONT installed version folder)
  if(NOT version STREQUAL ONNXTRIM_ONNX_VERSION)
    set(folder ${PROJECT_BINARY_DIR}/onnx-wheel)
    set(download ${ONNXTRIM_DOWNLOADS}/${pinned_onnx_sha256})
    if(NOT EXISTS ${download})
      file(WRITE ${folder}.txt "onnx==${ONNXTRIM_ONNX_VERSION} --hash=sha256:${pinned_onnx_sha256}\n")
      execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --only-binary :all:
        --python-version 3.12 --platform manylinux_2_28_x86_64 --requirement ${folder}.txt --dest ${download}.part
        COMMAND_ERROR_IS_FATAL ANY)
      file(RENAME ${download}.part ${download})
    endif()
    file(GLOB wheel ${download}/*.whl)
    file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${folder} PATTERNS *.cc *.h *.proto *.in */licenses/*)
  endif()
  cmake_path(CONVERT ${folder} TO_CMAKE_PATH_LIST folder)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()

# ONNX's files have local names in common, so only certain ones can be compiled together.
function(add_onnx_batches)
  foreach(kind defs old utils)
    file(GLOB sources RELATIVE ${onnx_root} ${onnx_root}/onnx/defs/*/${kind}.cc)
    list(FILTER sources EXCLUDE REGEX "/(preview|training)/")
    add_batch(onnxtrim_onnx ${kind} OPTIMIZATION -O1 SOURCES ${sources})
  endforeach()
  file(GLOB sources RELATIVE ${onnx_root} ${onnx_root}/onnx/defs/*.cc)
  list(REMOVE_ITEM sources onnx/defs/tensor_proto_util.cc)
  add_batch(onnxtrim_onnx core OPTIMIZATION -O1 SOURCES onnx/defs/tensor_proto_util.cc ${sources} onnx/checker.cc
    onnx/shape_inference/implementation.cc onnx/common/assertions.cc onnx/common/status.cc)
  add_batch(onnxtrim_onnx inliner OPTIMIZATION -O1 SOURCES onnx/inliner/inliner.cc)
  target_sources(onnxtrim_onnx PRIVATE cmake/onnx_without_converter.cc)
endfunction()

if(NOT ONNXTRIM_STATIC_LIBRARIES)
  find_package(ONNX ${ONNXTRIM_ONNX_VERSION} EXACT CONFIG QUIET)
endif()
if(ONNX_FOUND)
  add_library(onnxtrim_onnx INTERFACE)
  target_link_libraries(onnxtrim_onnx INTERFACE ONNX::onnx ONNX::onnx_proto)
  target_include_directories(onnxtrim_onnx SYSTEM INTERFACE ${onnx_root})
  get_target_property(onnx_include_dirs ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
  find_path(onnx_definitions operator_sets.h PATHS ${onnx_include_dirs} PATH_SUFFIXES onnx/defs NO_CACHE REQUIRED)
  add_pinned_notice(onnxtrim_onnx onnx ${PROJECT_SOURCE_DIR}/LICENSE)
else()
  find_onnx_wheel(wheel_root)
  set(wheel_dir ${wheel_root}/onnx)

  # pip's build environment has a new path each time; a copy keeps the objects cacheable.
  file(COPY ${wheel_dir}/ DESTINATION ${onnx_root}/onnx FILES_MATCHING
    PATTERN *.cc PATTERN *.h PATTERN *.proto PATTERN *.in
    PATTERN backend EXCLUDE PATTERN test EXCLUDE PATTERN __pycache__ EXCLUDE PATTERN cpp2py_export.cc EXCLUDE)
  string(REPLACE . ";" version_parts ${ONNXTRIM_ONNX_VERSION})
  list(POP_FRONT version_parts ONNX_VERSION_MAJOR ONNX_VERSION_MINOR ONNX_VERSION_PATCH)
  set(ONNX_VERSION ${ONNXTRIM_ONNX_VERSION})
  configure_file(${onnx_root}/onnx/common/version.h.in ${onnx_root}/onnx/common/version.h)

  # Our own package name lets us load beside onnx, torch and onnxruntime.
  foreach(name onnx-ml onnx-data onnx-operators-ml)
    file(READ ${wheel_dir}/${name}.proto proto)
    string(REPLACE "package onnx;" "package onnxtrim_onnx;" proto "${proto}")
    file(CONFIGURE OUTPUT ${onnx_root}/protos/onnx/${name}.proto CONTENT "${proto}" @ONLY)
    add_custom_command(
      OUTPUT ${onnx_root}/onnx/${name}.pb.cc ${onnx_root}/onnx/${name}.pb.h
      COMMAND protobuf::protoc -I ${onnx_root}/protos --cpp_out ${onnx_root} ${onnx_root}/protos/onnx/${name}.proto
      DEPENDS ${onnx_root}/protos/onnx/${name}.proto)
    list(APPEND generated_headers ${onnx_root}/onnx/${name}.pb.h)
  endforeach()

  if(ONNXTRIM_ONNX_ARCHIVE)
    add_library(onnxtrim_onnx STATIC ${generated_headers})
    set_target_properties(onnxtrim_onnx PROPERTIES LINKER_LANGUAGE CXX)
  else()
    add_library(onnxtrim_onnx STATIC ${generated_headers} ${onnx_root}/onnx/onnx-ml.pb.cc ${onnx_root}/onnx/onnx-data.pb.cc)
    add_onnx_batches()
  endif()
  target_include_directories(onnxtrim_onnx SYSTEM PUBLIC ${onnx_root})
  target_compile_definitions(onnxtrim_onnx PUBLIC
    ONNX_NAMESPACE=onnxtrim_onnx ONNX_ML=1 ONNX_USE_LITE_PROTO=1
    __ONNX_NO_DOC_STRINGS __ONNX_DISABLE_STATIC_REGISTRATION)
  target_link_libraries(onnxtrim_onnx PUBLIC ${ONNXTRIM_ONNX_ARCHIVE} protobuf::libprotobuf-lite)
  target_compile_options(onnxtrim_onnx PRIVATE -w ${onnx_options})
  file(GLOB licence ${wheel_root}/onnx-${ONNXTRIM_ONNX_VERSION}.dist-info/licenses/*)
  add_pinned_notice(onnxtrim_onnx onnx ${licence})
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
