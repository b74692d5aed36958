# Builds one C or C++ example of the manual against an installed Stoker, as a reader would.
cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES C CXX)

find_package(stoker REQUIRED COMPONENTS ${COMPONENT})
add_executable(example "${SOURCE}")
target_link_libraries(example PRIVATE stoker::${COMPONENT})
