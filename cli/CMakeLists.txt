# What both programs share.
add_library(stoker_cli STATIC command.cpp input_report.cpp programs.cpp tables.cpp tracing.cpp)
stoker_target(stoker_cli)
target_link_libraries(stoker_cli PUBLIC stoker::pipeline fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(stoker_cli PRIVATE STOKER_MPIRUN="${STOKER_MPIRUN}")

# The programs stand side by side, in the build folder as where they are installed.
function(stoker_program name)
  add_executable(${name} ${ARGN})
  stoker_target(${name})
  stoker_precompile(${name} json.h)
  target_link_libraries(${name} PRIVATE stoker_cli)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  stoker_one_rpath(${name})
  install(TARGETS ${name})
  add_dependencies(${name} stoker_modules)
endfunction()

stoker_program(stoker main.cpp bench.cpp convert.cpp doctor.cpp dump.cpp inspect.cpp report.cpp
  runs.cpp tune.cpp)
target_compile_definitions(stoker PRIVATE STOKER_VERSION="${PROJECT_VERSION}")

if(STOKER_BUILD_TRAINER)
  add_subdirectory(training)
endif()
