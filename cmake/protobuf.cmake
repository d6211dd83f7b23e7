# Builds protobuf's lite library from its pinned sources, and protoc too unless this machine has that version.
unpack(protobuf)

find_program(PROTOC protoc NO_CMAKE_FIND_ROOT_PATH)
if(PROTOC)
  execute_process(COMMAND ${PROTOC} --version OUTPUT_VARIABLE protoc_version OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(protoc_version STREQUAL "libprotoc ${pinned_protobuf_version}")
  add_executable(protobuf::protoc IMPORTED)
  set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION ${PROTOC})
  set(protobuf_BUILD_PROTOC_BINARIES OFF CACHE INTERNAL "")
elseif(CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "A build for another system needs PROTOC to name protoc ${pinned_protobuf_version}")
endif()

foreach(part BUILD_TESTS INSTALL MSVC_STATIC_RUNTIME WITH_ZLIB)
  set(protobuf_${part} OFF CACHE INTERNAL "")
endforeach()
add_subdirectory(${protobuf_SOURCE_DIR} protobuf EXCLUDE_FROM_ALL)
target_compile_options(libprotobuf-lite PRIVATE -w)
set_target_properties(libprotobuf-lite PROPERTIES
  OUTPUT_NAME onnxtrim_protobuf INTERFACE_SYSTEM_INCLUDE_DIRECTORIES ${protobuf_SOURCE_DIR}/src)
add_pinned_notice(libprotobuf-lite protobuf ${protobuf_SOURCE_DIR}/LICENSE)
