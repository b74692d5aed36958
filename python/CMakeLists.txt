find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE
  binding/calls.cpp binding/chain.cpp binding/decoder.cpp binding/errors.cpp binding/gatherer.cpp
  binding/input.cpp binding/module.cpp binding/object.cpp binding/operator.cpp binding/passes.cpp
  binding/pinned.cpp binding/recipe.cpp binding/rows.cpp binding/running.cpp binding/value.cpp
  binding/picture.cpp binding/tokens.cpp binding/worker.cpp)
stoker_target(_core)
stoker_exports(_core)
target_compile_definitions(_core PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE stoker::pipeline nlohmann_json::nlohmann_json)

if(SKBUILD)
  cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
  find_program(STOKER_PATCHELF patchelf HINTS "${python_folder}" REQUIRED)
  install(TARGETS _core DESTINATION stoker COMPONENT python)
  install(TARGETS stoker DESTINATION stoker/bin COMPONENT python)
  add_library(stoker_no_jbig MODULE no_jbig.c)
  add_dependencies(_core stoker_no_jbig)
  set(arrow_module "")
  if(TARGET stoker_arrow)
    set(arrow_module "[[$<TARGET_FILE:stoker_arrow>]]")
    install(TARGETS stoker_arrow DESTINATION stoker/lib COMPONENT python)
  endif()
  install(SCRIPT "${PROJECT_SOURCE_DIR}/cmake/StokerInstall.cmake" COMPONENT python)
  install(CODE "
    stoker_installed(package stoker)
    stoker_bundle_wheel([[${STOKER_PATCHELF}]] \"\${package}\"
                        [[$<TARGET_FILE:stoker_no_jbig>]] [[$<TARGET_FILE:_core>]]
                        [[$<TARGET_FILE:stoker>]] ${arrow_module})" COMPONENT python)
endif()
