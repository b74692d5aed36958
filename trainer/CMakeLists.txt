# tensors.h is compiled with its user's libtorch, and links only the pipeline.
stoker_install_headers(trainer model.h tensors.h devices/device.h devices/feed.h devices/gpu_device.h
                       devices/gpu_streams.h devices/tensor_view.h)
if(NOT STOKER_BUILD_TRAINER)
  return()
endif()

# Sources that include libtorch's headers, which are slow to compile.
add_library(stoker_trainer_tensors OBJECT
  checkpoint/first_values.cpp devices/devices.cpp devices/gpu_survey.cpp devices/process.cpp
  devices/tensor_pool.cpp distributed/exchange.cpp distributed/nccl_reducer.cpp
  distributed/reducer.cpp lc0/layers.cpp lc0/policy_heads.cpp lc0/resnet.cpp lc0/task.cpp
  loop/clones.cpp loop/layer_graph.cpp loop/own_randomness.cpp models/cifarnet.cpp
  models/classifier.cpp models/inception.cpp models/large_product.cpp models/layers.cpp
  models/lenet.cpp models/mobilenet.cpp models/resnet.cpp models/torchscript.cpp optim/gradients.cpp
  optim/optimizer.cpp optim/updater.cpp optim/weights.cpp)
stoker_target(stoker_trainer_tensors)
# It includes all of ATen's functions, some of which have the names of the models' own.
set_source_files_properties(models/large_product.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
stoker_precompile(stoker_trainer_tensors tensors.h)
target_link_libraries(stoker_trainer_tensors PRIVATE
  stoker::pipeline stoker_libtorch fmt::fmt nlohmann_json::nlohmann_json)

stoker_library(trainer
  SOURCES
    checkpoint/checkpoint.cpp checkpoint/checkpoint_files.cpp checkpoint/checkpoint_json.cpp
    checkpoint/foreign_checkpoints.cpp checkpoint/run_folder.cpp checkpoint/safetensors.cpp
    devices/placement.cpp distributed/collectives.cpp distributed/step_agreement.cpp
    distributed/workers.cpp lc0/config.cpp lc0/description.cpp lc0/moves.cpp lc0/plan_evaluation.cpp
    lc0/plan_training.cpp lc0/sets.cpp lc0/weights.cpp loop/evaluation.cpp loop/summaries.cpp
    loop/trainer.cpp models/classifier_json.cpp optim/schedule.cpp plan/class_matching.cpp
    plan/file_marks.cpp plan/plan_evaluation.cpp plan/plan_training.cpp plan/planning.cpp
    plan/pretrained.cpp plan/run_choice.cpp plan/run_split.cpp
    $<TARGET_OBJECTS:stoker_trainer_tensors>
  HEADERS
    averaging.h checkpoint.h classifier.h evaluation.h module_task.h optimizer.h placement.h plan.h
    precision.h process.h schedule.h step_result.h task.h trainer.h warm_start.h workers.h
    lc0/config.h lc0/plan.h lc0/task.h loop/own_randomness.h)
stoker_precompile(stoker_trainer json.h)
target_link_libraries(stoker_trainer
  PUBLIC stoker::pipeline stoker_libtorch
  PRIVATE ${STOKER_TORCH_CUDA} ${CMAKE_DL_LIBS} fmt::fmt nlohmann_json::nlohmann_json)
target_link_options(stoker_trainer PRIVATE LINKER:--no-undefined)

# The trainer loads this only when there are several workers.
if(STOKER_BUILD_MPI)
  add_library(stoker_mpi MODULE mpi/transport.cpp)
  stoker_target(stoker_mpi)
  stoker_exports(stoker_mpi)
  stoker_one_rpath(stoker_mpi)
  target_compile_definitions(stoker_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(stoker_mpi PRIVATE stoker::runtime PkgConfig::mpi fmt::fmt)
  set_target_properties(stoker_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  install(TARGETS stoker_mpi DESTINATION "${CMAKE_INSTALL_LIBDIR}")
  add_dependencies(stoker_trainer stoker_mpi)
endif()
