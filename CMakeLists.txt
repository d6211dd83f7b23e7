cmake_minimum_required(VERSION 3.24)
project(onnxtrim VERSION 0.1.0 LANGUAGES C CXX)

option(ONNXTRIM_PYTHON "Build the Python module" ON)
option(ONNXTRIM_TESTS "Build the C++ unit tests" OFF)
option(ONNXTRIM_WERROR "Treat warnings in our own code as errors" OFF)
set(ONNXTRIM_SANITIZE "" CACHE STRING "address (with UBSan and the fuzzer) or thread")
set(ONNXTRIM_ONNX_ARCHIVE "" CACHE FILEPATH "Another build's libonnxtrim_onnx.a, to link instead of compiling ONNX")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT MSVC)
  add_compile_options(-ffunction-sections -fdata-sections)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()

# Paths relative to the checkout let every clone share one cache.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
include(cmake/libraries.cmake)
include(cmake/onnx.cmake)

add_library(onnxtrim_warnings INTERFACE)
if(NOT MSVC)
  target_compile_options(onnxtrim_warnings INTERFACE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare $<$<BOOL:${ONNXTRIM_WERROR}>:-Werror>)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cc)
add_library(onnxtrim_core STATIC ${core_sources})
target_include_directories(onnxtrim_core PUBLIC include src)
target_link_libraries(onnxtrim_core
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE onnxtrim_onnx onnxtrim_warnings onnxtrim_xxhash CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(src/api/version.cc PROPERTIES COMPILE_DEFINITIONS ONNXTRIM_VERSION="${PROJECT_VERSION}")
if(NOT MSVC)
  # A fused multiply-add would make folded constants depend on the processor.
  target_compile_options(onnxtrim_core PRIVATE -ffp-contract=off -fno-math-errno)
  file(GLOB hot_loops CONFIGURE_DEPENDS src/tensor/*.cc)
  set_source_files_properties(${hot_loops} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endif()

if(ONNXTRIM_SANITIZE)
  include(cmake/sanitize.cmake)
endif()
if(ONNXTRIM_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(ONNXTRIM_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
