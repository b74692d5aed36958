# The targets run their pipelines on one thread.
if(STOKER_SANITIZE MATCHES thread)
  return()
endif()

# The trainer's reader needs no libtorch. The linter has seen it there.
add_library(fuzz_safetensors OBJECT "${PROJECT_SOURCE_DIR}/trainer/checkpoint/safetensors.cpp")
stoker_target(fuzz_safetensors)
set_target_properties(fuzz_safetensors PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(fuzz_safetensors PRIVATE stoker::pipeline fmt::fmt nlohmann_json::nlohmann_json)

set(targets annotations.cpp files.cpp messages.cpp shortcuts.cpp states.cpp)
set(libraries fuzz_safetensors stoker::pipeline fmt::fmt PkgConfig::zstd ZLIB::ZLIB)

if(STOKER_SANITIZE MATCHES fuzzer)
  add_executable(stoker-fuzz libfuzzer.cpp ${targets})
  target_link_options(stoker-fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(stoker-fuzz PROPERTIES UNITY_BUILD OFF
                        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
else()
  target_compile_options(fuzz_safetensors PRIVATE -O0)
  stoker_test(fuzz_test SOURCES replay_test.cpp ${targets} LIBRARIES ${libraries})
  # Only for its compile command.
  add_library(stoker-fuzz OBJECT EXCLUDE_FROM_ALL libfuzzer.cpp)
endif()
stoker_target(stoker-fuzz)
add_dependencies(fuzz_safetensors stoker_modules)
target_include_directories(stoker-fuzz PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(stoker-fuzz PRIVATE STOKER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(stoker-fuzz PRIVATE ${libraries})
