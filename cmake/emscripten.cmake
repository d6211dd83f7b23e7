# What WebAssembly needs beyond other systems.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-Os -DNDEBUG")
add_compile_options(-fwasm-exceptions -msimd128)
add_link_options(-fwasm-exceptions)
set(gaps_header libcxx_gaps.h)

add_library(onnxtrim_emscripten INTERFACE)
add_notice(onnxtrim_emscripten Emscripten "MIT OR NCSA" ${EMSCRIPTEN_ROOT_PATH}/LICENSE)
add_notice(onnxtrim_emscripten musl MIT ${EMSCRIPTEN_ROOT_PATH}/system/lib/libc/musl/COPYRIGHT)
add_notice(onnxtrim_emscripten libc++ "Apache-2.0 WITH LLVM-exception"
  ${EMSCRIPTEN_ROOT_PATH}/system/lib/libcxx/LICENSE.TXT)
