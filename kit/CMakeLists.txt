# The build inside an unpacked GPU kit: the trainer, its program and its tests, against the libtorch
# in CMAKE_PREFIX_PATH. The pipeline and the other libraries are the kit's prebuilt ones.
cmake_minimum_required(VERSION 3.25)
project(stoker LANGUAGES CXX)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH PROJECT_SOURCE_DIR)
set(kit "${PROJECT_SOURCE_DIR}")

set(STOKER_KIT_RPATH_FIRST "" CACHE STRING "The folder of the C++ runtime to run with")
set(STOKER_KIT_RPATH_LAST "" CACHE STRING "The folders of the CUDA libraries that PyTorch loads")

if(NOT EXISTS "${kit}/lib/libstoker_pipeline.so")
  message(FATAL_ERROR "${kit} is not an unpacked GPU kit. `./run gpu-kit` makes one.")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}, and Stoker needs "
                      "12 or later. Name another in the variable CXX.")
endif()

set(CMAKE_BUILD_RPATH ${STOKER_KIT_RPATH_FIRST} "${kit}/lib" "${kit}/lib/stoker")
set(CMAKE_INSTALL_RPATH ${CMAKE_BUILD_RPATH})
list(APPEND CMAKE_MODULE_PATH "${kit}/cmake")
include(StokerTargets)
list(APPEND CMAKE_BUILD_RPATH ${STOKER_KIT_RPATH_LAST})
list(APPEND CMAKE_INSTALL_RPATH ${STOKER_KIT_RPATH_LAST})

include(StokerLibtorch)
if(NOT STOKER_TORCH_CPU)
  message(FATAL_ERROR "${STOKER_TORCH_REMEDY}")
endif()
find_package(Threads REQUIRED)

# Makes a target of the kit's headers, and of the libraries under lib/ that the other arguments name.
function(stoker_prebuilt target)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE "${kit}/include")
  foreach(name IN LISTS ARGN)
    file(GLOB library "${kit}/lib/${name}.so*")
    target_link_libraries(${target} INTERFACE ${library})
  endforeach()
endfunction()
stoker_prebuilt(stoker::runtime libstoker_runtime)
stoker_prebuilt(stoker::pipeline libstoker_pipeline libstoker_runtime)
stoker_prebuilt(fmt::fmt stoker/libfmt)
stoker_prebuilt(nlohmann_json::nlohmann_json)
stoker_prebuilt(GTest::gmock stoker/libgmock stoker/libgtest)
stoker_prebuilt(GTest::gtest_main stoker/libgtest_main stoker/libgtest)
link_libraries(Threads::Threads)
# The prebuilt libraries need a newer libstdc++ than the compiler may have, and get it when they run.
add_link_options(LINKER:--allow-shlib-undefined "LINKER:-rpath-link,${kit}/lib/stoker")

set(STOKER_BUILD_TRAINER ON)
set(STOKER_BUILD_MPI OFF)
add_custom_target(stoker_modules)
add_subdirectory("${kit}/trainer" trainer)
add_subdirectory("${kit}/cli" cli EXCLUDE_FROM_ALL)

enable_testing()
add_subdirectory("${kit}/tests/accelerator" tests/accelerator)
