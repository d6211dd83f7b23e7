cmake_minimum_required(VERSION 3.16)
project(simplify LANGUAGES CXX)

find_package(onnxtrim 0.1 REQUIRED)
add_executable(simplify simplify.cc)
target_link_libraries(simplify PRIVATE onnxtrim::onnxtrim)
