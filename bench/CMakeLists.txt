# The native parts of ./run bench. README.md says what each is for.
find_package(benchmark REQUIRED)

function(stoker_bench_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  stoker_target(${name})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE stoker::pipeline ${arg_LIBRARIES})
endfunction()

foreach(preloaded slow_storage many_cores)
  add_library(stoker_${preloaded} MODULE native/${preloaded}.cpp)
  stoker_target(stoker_${preloaded})
  target_link_libraries(stoker_${preloaded} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

add_executable(stoker_simulate native/simulate.cpp)
stoker_target(stoker_simulate)
target_link_libraries(stoker_simulate PRIVATE stoker::runtime fmt::fmt)

stoker_bench_program(stoker_limits SOURCES native/limits.cpp
                     LIBRARIES JPEG::JPEG PkgConfig::deflate fmt::fmt)

stoker_bench_program(stoker_micro
  SOURCES micro/images.cpp micro/main.cpp micro/parsing.cpp micro/queues.cpp micro/scheduling.cpp
  LIBRARIES benchmark::benchmark TBB::tbb JPEG::JPEG PNG::PNG PkgConfig::isal PkgConfig::zstd
            ZLIB::ZLIB)
target_compile_definitions(stoker_micro PRIVATE STOKER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(STOKER_BUILD_TRAINER)
  stoker_bench_program(stoker_libtorch_peer SOURCES peers/libtorch.cpp
                       LIBRARIES stoker_libtorch JPEG::JPEG PkgConfig::isal)
  # It is slow to compile, and only ./run bench needs it.
  set_target_properties(stoker_libtorch_peer PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
