# The simulator reaches into libtorch's dispatcher, whose interfaces change with each release.
set(version_header "${STOKER_TORCH_INCLUDE_DIR}/torch/headeronly/version.h")
set(is_pinned_libtorch OFF)
if(EXISTS "${version_header}")
  file(STRINGS "${version_header}" minor REGEX "define TORCH_VERSION_MINOR 10$")
  if(minor)
    set(is_pinned_libtorch ON)
  endif()
endif()
option(STOKER_SIMULATOR "Simulate an accelerator for the tests where there is no GPU"
       ${is_pinned_libtorch})

add_executable(accelerator_test commands_test.cpp models_test.cpp stream_test.cpp training_test.cpp)
stoker_test_target(accelerator_test)
target_link_libraries(accelerator_test PRIVATE stoker::trainer fmt::fmt)
target_compile_definitions(accelerator_test PRIVATE STOKER_PROGRAM="$<TARGET_FILE:stoker-trainer>")
add_dependencies(accelerator_test stoker-trainer)
add_test(NAME accelerator COMMAND accelerator_test --gtest_brief=1)
set_tests_properties(accelerator PROPERTIES TIMEOUT 450)

if(STOKER_SIMULATOR)
  add_library(stoker_simulator SHARED simulator/backend.cpp simulator/kernels.cpp simulator/memory.cpp
              simulator/nccl.cpp simulator/operators.cpp simulator/streams.cpp)
  stoker_target(stoker_simulator)
  target_include_directories(stoker_simulator PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_options(stoker_simulator PRIVATE -O0)
  target_link_libraries(stoker_simulator PRIVATE stoker::runtime stoker_libtorch ${STOKER_TORCH_CUDA})

  target_sources(accelerator_test PRIVATE simulator_test.cpp traffic_test.cpp workers_test.cpp)
  target_link_libraries(accelerator_test PRIVATE stoker_simulator)
  target_compile_definitions(accelerator_test
                             PRIVATE STOKER_SIMULATOR="$<TARGET_FILE:stoker_simulator>")
endif()
