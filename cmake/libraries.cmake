# Each library is the system's copy when there is one, else a pinned download. With ONNXTRIM_STATIC_LIBRARIES, only
# headers come from the system.
if(EMSCRIPTEN)
  add_library(Threads::Threads INTERFACE IMPORTED)
else()
  find_package(Threads REQUIRED)
endif()

# The licence files of an installed library. PACKAGE is its name in Debian.
function(find_licence variable name package include_folder)
  file(GLOB paths LIST_DIRECTORIES false /usr/share/doc/${package}/copyright /usr/share/licenses/*${name}*/LICENSE*
    ${include_folder}/../opt/*${name}/LICENSE*)
  set(${variable} ${paths} PARENT_SCOPE)
endfunction()

# Defines onnxtrim_NAME. Further arguments are definitions.
function(add_header_library name header package)
  find_path(folder ${header} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(NOT folder)
    unpack(${name})
    find_path(folder ${header} PATHS ${${name}_SOURCE_DIR} PATH_SUFFIXES include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
      NO_CACHE REQUIRED)
    file(GLOB licence LIST_DIRECTORIES false ${${name}_SOURCE_DIR}/LICENSE*)
  else()
    find_licence(licence ${name} ${package} ${folder})
    # The whole folder would bring this system's C library into a build for another.
    string(REGEX MATCH "^[^/]+" entry ${header})
    file(COPY ${folder}/${entry} DESTINATION ${PROJECT_BINARY_DIR}/headers)
    set(folder ${PROJECT_BINARY_DIR}/headers)
  endif()
  add_library(onnxtrim_${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(onnxtrim_${name} INTERFACE ${folder})
  target_compile_definitions(onnxtrim_${name} INTERFACE ${ARGN})
  add_pinned_notice(onnxtrim_${name} ${name} ${licence})
endfunction()

add_header_library(json nlohmann/json.hpp nlohmann-json3-dev)
add_header_library(xxhash xxhash.h libxxhash-dev XXH_INLINE_ALL)

if(NOT ONNXTRIM_STATIC_LIBRARIES)
  find_package(fmt 9 QUIET)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf QUIET)
  endif()
endif()

# Much of an installed fmt and protobuf is in their headers, so they get notices too.
if(fmt_FOUND)
  add_library(onnxtrim_fmt INTERFACE IMPORTED)
  target_link_libraries(onnxtrim_fmt INTERFACE fmt::fmt)
  find_licence(licence fmt libfmt-dev ${fmt_DIR}/../..)
  add_pinned_notice(onnxtrim_fmt fmt ${licence})
else()
  add_header_library(fmt fmt/format.h libfmt-dev FMT_HEADER_ONLY)
endif()

if(Protobuf_FOUND)
  find_licence(licence protobuf libprotobuf-dev "${Protobuf_INCLUDE_DIR}")
  add_pinned_notice(protobuf::libprotobuf-lite protobuf ${licence})
else()
  include(cmake/protobuf.cmake)
endif()

if(ONNXTRIM_STATIC_LIBRARIES AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()
