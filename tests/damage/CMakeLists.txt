# The mutator is not instrumented, so that only the product's coverage guides the fuzzer.
add_library(onnxtrim_mutator OBJECT mutator.cc)
target_include_directories(onnxtrim_mutator PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(onnxtrim_mutator PRIVATE onnxtrim_onnx onnxtrim_warnings)

add_executable(onnxtrim_fuzzer target.cc)
target_link_libraries(onnxtrim_fuzzer PRIVATE onnxtrim_mutator onnxtrim_core onnxtrim_warnings)
target_link_options(onnxtrim_fuzzer PRIVATE -fsanitize=fuzzer)
