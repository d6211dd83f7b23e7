# What MinGW needs beyond other systems. Its programs take their runtime along, and so need no DLL of the compiler's.
enable_language(RC)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
add_compile_definitions(NOMINMAX=1)
add_link_options(-static)
# ONNX spells this header with a capital, which a build on Linux would not find.
if(NOT CMAKE_HOST_WIN32)
  file(CONFIGURE OUTPUT mingw/Windows.h CONTENT "#include <windows.h>\n")
  include_directories(SYSTEM ${PROJECT_BINARY_DIR}/mingw)
endif()

add_library(onnxtrim_mingw INTERFACE)
file(GLOB licence /usr/share/doc/mingw-w64-common/copyright)
add_notice(onnxtrim_mingw "MinGW-w64 (https://www.mingw-w64.org)" "ZPL-2.1 AND MIT AND BSD-3-Clause" ${licence})

# Windows' older C runtime lacks this function. ONNX's parser needs it only for numbers too small for a float.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_strtof_l stdlib.h has_strtof_l)
if(NOT has_strtof_l)
  set(onnx_options "-D_strtof_l(text,end,locale)=float(_strtod_l(text,end,locale))")
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
  set(gaps_header mingw_gaps.h)
endif()
