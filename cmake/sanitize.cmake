# Instruments our own code, for scripts/sanitize.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "ONNXTRIM_SANITIZE needs Clang")
endif()
if(ONNXTRIM_SANITIZE STREQUAL address)
  # Tracing comparisons would take a third of the time, and the mutator knows the numbers that matter.
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
elseif(ONNXTRIM_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "ONNXTRIM_SANITIZE is address or thread")
endif()

add_library(onnxtrim_sanitizers INTERFACE)
target_compile_options(onnxtrim_sanitizers INTERFACE ${sanitizers} -fno-sanitize-recover=all -gline-tables-only)
target_compile_definitions(onnxtrim_sanitizers INTERFACE _GLIBCXX_ASSERTIONS)
target_link_options(onnxtrim_sanitizers INTERFACE ${sanitizers})
target_link_libraries(onnxtrim_core PUBLIC onnxtrim_sanitizers)
