FetchContent_Declare(GTest
  GIT_REPOSITORY https://github.com/google/googletest GIT_TAG v1.15.2 GIT_SHALLOW ON
  FIND_PACKAGE_ARGS)
FetchContent_MakeAvailable(GTest)

file(GLOB unit_sources CONFIGURE_DEPENDS *.cc)
add_executable(onnxtrim_unit_tests ${unit_sources})
target_link_libraries(onnxtrim_unit_tests PRIVATE onnxtrim_core onnxtrim_warnings GTest::gtest_main)
if(NOT MSVC)
  # The tests compile in less than half the time, and the code under test is optimised anyway.
  target_compile_options(onnxtrim_unit_tests PRIVATE -O0)
endif()
add_test(NAME unit COMMAND onnxtrim_unit_tests --gtest_brief=1)
