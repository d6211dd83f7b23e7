cmake_minimum_required(VERSION 3.16)
project(simplify LANGUAGES C)

find_package(onnxtrim 0.1 REQUIRED COMPONENTS c)
add_executable(simplify simplify.c)
target_link_libraries(simplify PRIVATE onnxtrim::c)
