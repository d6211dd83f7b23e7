cmake_minimum_required(VERSION 3.24)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(onnxtrim VERSION ${version} LANGUAGES C CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
string(COMPARE EQUAL ${CMAKE_BUILD_TYPE} Release is_release)

option(ONNXTRIM_PYTHON "Build the Python module" OFF)
option(ONNXTRIM_ONNXRUNTIME "Link the native command with ONNX Runtime, if that is found" ON)
option(ONNXTRIM_TESTS "Build the C++ unit tests" OFF)
option(ONNXTRIM_BATCHES "Compile each folder as one file: a faster first build, and slower rebuilds" ${is_release})
option(ONNXTRIM_STATIC_LIBRARIES "Compile all libraries in, so that none must be installed" ${CMAKE_CROSSCOMPILING})
# CI sets the variable, which reaches every build folder that it sets up.
option(ONNXTRIM_WERROR "Treat warnings in our own code as errors" $ENV{ONNXTRIM_WERROR})
set(ONNXTRIM_SANITIZE "" CACHE STRING "address (with UBSan and the fuzzer) or thread")
set(ONNXTRIM_ONNX_ARCHIVE "" CACHE FILEPATH "Another build's libonnxtrim_onnx.a, to link instead of compiling ONNX")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT MSVC)
  add_compile_options(-ffunction-sections -fdata-sections)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
else()
  add_compile_options(/bigobj /utf-8)
  add_compile_definitions(NOMINMAX _CRT_SECURE_NO_WARNINGS)
endif()

# Paths relative to the checkout let every clone share one cache.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module ${SKBUILD_SABI_COMPONENT})
include(cmake/downloads.cmake)
include(cmake/notices.cmake)
include(cmake/batches.cmake)
if(EMSCRIPTEN)
  include(cmake/emscripten.cmake)
elseif(MINGW)
  include(cmake/mingw.cmake)
endif()
include(cmake/libraries.cmake)
include(cmake/onnx.cmake)

add_library(onnxtrim_warnings INTERFACE)
if(NOT MSVC)
  target_compile_options(onnxtrim_warnings INTERFACE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
  # GCC 12 raises the first two in error, inside std::optional and std::vector. For the third, it takes the files of a
  # batch for headers.
  target_compile_options(onnxtrim_warnings INTERFACE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-free-nonheap-object;-Wno-subobject-linkage>")
  if(ONNXTRIM_WERROR)
    # Clang 19 finds a deprecated call inside the stable_sort of GCC 12's library.
    target_compile_options(onnxtrim_warnings INTERFACE
      -Werror $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  endif()
endif()

add_library(onnxtrim_core STATIC)
target_include_directories(onnxtrim_core PUBLIC include src PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(onnxtrim_core
  PUBLIC onnxtrim_fmt Threads::Threads
  PRIVATE onnxtrim_onnx onnxtrim_warnings onnxtrim_xxhash onnxtrim_json)
if(gaps_header)
  target_compile_options(onnxtrim_core PUBLIC -include${PROJECT_SOURCE_DIR}/cmake/${gaps_header})
endif()
file(CONFIGURE OUTPUT generated/version.inc CONTENT
  "namespace onnxtrim { constexpr const char* kVersion = \"${PROJECT_VERSION}\"; }\n")

# The numeric loops are vectorised. Code that takes little of a run's time is compiled in haste.
set(optimization_of_tensor -O3)
foreach(folder api cli edit job target)
  set(optimization_of_${folder} -O1)
endforeach()
# The largest folder starts first, so that no core waits for it at the end.
file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR}/src CONFIGURE_DEPENDS src/*)
list(PREPEND folders rules)
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR}/src CONFIGURE_DEPENDS src/${folder}/*.cc)
  if(sources)
    add_sources(onnxtrim_core ${PROJECT_SOURCE_DIR}/src OPTIMIZATION ${optimization_of_${folder}} SOURCES ${sources})
  endif()
endforeach()
include(cmake/report_page.cmake)
include(cmake/built_in_targets.cmake)
if(NOT MSVC)
  # A fused multiply-add would make folded constants depend on the processor.
  target_compile_options(onnxtrim_core PRIVATE -ffp-contract=off -fno-math-errno)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(onnxtrim_core PRIVATE /clang:-ffp-contract=off)
else()
  message(FATAL_ERROR "On Windows, onnxtrim needs Visual Studio's Clang: configure with -T ClangCL")
endif()

if(ONNXTRIM_SANITIZE)
  include(cmake/sanitize.cmake)
endif()
if(ONNXTRIM_PYTHON)
  add_subdirectory(bindings/python)
endif()
if(EMSCRIPTEN)
  add_subdirectory(bindings/c)
  add_subdirectory(bindings/js)
elseif(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(ONNXTRIM_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  # Only scripts/sanitize builds it, but the lint needs its flags.
  add_subdirectory(tests/damage EXCLUDE_FROM_ALL)
endif()
