# The C interface: as objects, which any library can be linked from, and as libonnxtrim.so.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
  FetchContent_Declare(dlpack GIT_REPOSITORY https://github.com/dmlc/dlpack GIT_TAG v0.8 GIT_SHALLOW ON
    SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(dlpack)
  set(DLPACK_INCLUDE_DIR ${dlpack_SOURCE_DIR}/include)
endif()

add_library(onnxtrim_c_objects OBJECT boundary.cc calls.cc executor.cc options.cc)
target_include_directories(onnxtrim_c_objects PUBLIC include)
target_include_directories(onnxtrim_c_objects SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR})
target_link_libraries(onnxtrim_c_objects PUBLIC onnxtrim_core PRIVATE onnxtrim_warnings)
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
