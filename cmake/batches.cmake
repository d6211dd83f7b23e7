# Compiles several sources as one, so that the standard library's templates are instantiated once for all of them.
# CMake's own unity builds name files by absolute paths, which keeps clones from sharing ccache, and take no flags.
# The SOURCES are relative to one of the target's include folders. The OPTIMIZATION is for release builds.
function(add_batch target name)
  cmake_parse_arguments(batch "" OPTIMIZATION SOURCES ${ARGN})
  list(TRANSFORM batch_SOURCES REPLACE "(.+)" "#include \"\\1\"\n")
  string(CONCAT text ${batch_SOURCES})
  set(path ${CMAKE_CURRENT_BINARY_DIR}/batches/${target}/${name}.batch.cc)
  file(CONFIGURE OUTPUT ${path} CONTENT "@text@" @ONLY)
  target_sources(${target} PRIVATE ${path})
  # -O1 marks cold code, to compile it sooner. A browser must download that code, so there its size counts instead.
  if(EMSCRIPTEN AND batch_OPTIMIZATION STREQUAL "-O1")
    set(batch_OPTIMIZATION -Oz)
  endif()
  if(batch_OPTIMIZATION AND NOT MSVC)
    set_source_files_properties(${path} TARGET_DIRECTORY ${target}
      PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:${batch_OPTIMIZATION}>)
  endif()
endfunction()

# Gives a target sources of ours from a folder: as one batch, or else one by one. The lint reads each file's flags from
# the target NAME_files, which is never built.
function(add_sources target folder)
  cmake_parse_arguments(added "" OPTIMIZATION SOURCES ${ARGN})
  list(TRANSFORM added_SOURCES PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  if(NOT ONNXTRIM_BATCHES)
    target_sources(${target} PRIVATE ${paths})
    if(added_OPTIMIZATION AND NOT MSVC)
      set_source_files_properties(${paths} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:${added_OPTIMIZATION}>)
    endif()
    return()
  endif()
  list(GET added_SOURCES 0 first)
  string(REGEX MATCH "^[^/.]+" name ${first})
  target_include_directories(${target} PRIVATE ${folder})
  add_batch(${target} ${name} ${ARGN})

  if(NOT TARGET ${target}_files)
    add_library(${target}_files OBJECT EXCLUDE_FROM_ALL)
    foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
      set_property(TARGET ${target}_files PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
    endforeach()
    target_link_libraries(${target}_files PRIVATE $<TARGET_PROPERTY:${target},LINK_LIBRARIES>)
  endif()
  target_sources(${target}_files PRIVATE ${paths})
endfunction()
