cmake_minimum_required(VERSION 3.25)
project(stoker VERSION 0.1.0 DESCRIPTION "An input-pipeline and queue runtime" LANGUAGES C CXX)

set(STOKER_BUILD_TRAINER AUTO CACHE STRING "Build the trainer: ON, OFF, or AUTO if there is libtorch")
set(STOKER_BUILD_MPI AUTO CACHE STRING "Let the trainer have several workers: ON, OFF, or AUTO")
set(STOKER_BUILD_C AUTO CACHE STRING "Build the C interface: ON, OFF, or AUTO if there is DLPack")
option(STOKER_BUILD_PROGRAMS "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(STOKER_BUILD_PYTHON "Build the Python binding, as pip does" OFF)
option(STOKER_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(STOKER_BUILD_BENCHMARKS "Build the programs in bench/" ${STOKER_BUILD_TESTS})
option(STOKER_INSTALL_HEADERS "Install the headers, and the files for CMake and pkg-config"
       ${PROJECT_IS_TOP_LEVEL})
option(STOKER_BUNDLE "Install the dependencies that are not the system's" ON)
set(STOKER_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(StokerTargets)
include(StokerDependencies)

add_subdirectory(runtime)
add_subdirectory(pipeline)
add_subdirectory(tools)
add_subdirectory(trainer)
if(STOKER_BUILD_C)
  add_subdirectory(c)
endif()
if(STOKER_BUILD_PROGRAMS OR STOKER_BUILD_PYTHON OR STOKER_BUILD_TESTS)
  add_subdirectory(cli)
endif()
if(STOKER_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# Timings under a sanitizer would mean nothing.
if(STOKER_BUILD_BENCHMARKS AND NOT STOKER_SANITIZE)
  add_subdirectory(bench)
endif()

if(STOKER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(StokerPackage)
