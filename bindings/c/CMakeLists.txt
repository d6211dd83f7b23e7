# The C interface: as objects, which any library can be linked from, and as libonnxtrim.so.
add_header_library(dlpack dlpack/dlpack.h libdlpack-dev)

add_library(onnxtrim_c_objects OBJECT)
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
add_sources(onnxtrim_c_objects ${CMAKE_CURRENT_SOURCE_DIR} OPTIMIZATION -O1 SOURCES ${sources})
target_include_directories(onnxtrim_c_objects PUBLIC include)
target_link_libraries(onnxtrim_c_objects PUBLIC onnxtrim_core onnxtrim_dlpack PRIVATE onnxtrim_warnings)
if(EMSCRIPTEN)
  return()
endif()

add_library(onnxtrim_c SHARED)
target_link_libraries(onnxtrim_c PRIVATE onnxtrim_c_objects)
set_target_properties(onnxtrim_c PROPERTIES OUTPUT_NAME onnxtrim VERSION ${PROJECT_VERSION} SOVERSION 0)
# Only the C functions are exported, so that our ONNX never meets the program's.
if(APPLE)
  target_link_options(onnxtrim_c PRIVATE LINKER:-exported_symbol,_onnxtrim_* LINKER:-dead_strip)
elseif(UNIX)
  target_link_options(onnxtrim_c PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--gc-sections LINKER:--as-needed)
endif()
