# The command as a program that needs no Python.
add_executable(onnxtrim_command main.cc)
set_target_properties(onnxtrim_command PROPERTIES OUTPUT_NAME onnxtrim INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(onnxtrim_command PRIVATE onnxtrim_core onnxtrim_warnings)
if(UNIX AND NOT APPLE)
  target_link_options(onnxtrim_command PRIVATE LINKER:--gc-sections LINKER:--as-needed)
endif()

# ONNX Runtime's own CMake package names the wrong folder of headers in common builds.
if(ONNXTRIM_ONNXRUNTIME)
  find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${ONNXRUNTIME_ROOT}/lib)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h HINTS ${ONNXRUNTIME_ROOT}/include
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endif()
if(ONNXTRIM_ONNXRUNTIME AND ONNXRUNTIME_LIBRARY AND ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "The command runs models in ${ONNXRUNTIME_LIBRARY}")
  target_sources(onnxtrim_command PRIVATE onnxruntime.cc)
  target_include_directories(onnxtrim_command SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(onnxtrim_command PRIVATE ${ONNXRUNTIME_LIBRARY})
  # It may need a newer C++ library than the compiler's. That lies beside it, where the loader looks first.
  target_link_options(onnxtrim_command PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--allow-shlib-undefined>)
elseif(ONNXTRIM_ONNXRUNTIME AND ONNXRUNTIME_ROOT)
  message(FATAL_ERROR "${ONNXRUNTIME_ROOT} lacks ONNX Runtime's library or headers")
else()
  message(STATUS "The command goes without ONNX Runtime; ONNXRUNTIME_ROOT would name its prefix")
  target_sources(onnxtrim_command PRIVATE no_runtime.cc)
endif()
