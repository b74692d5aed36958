# tensors.h is compiled with its user's libtorch, and links only the pipeline.
stoker_install_headers(trainer model.h tensors.h detail/device.h detail/feed.h detail/gpu_device.h
                       detail/gpu_streams.h detail/tensor_view.h)
if(NOT STOKER_BUILD_TRAINER)
  return()
endif()

# Sources that include libtorch's headers, which are slow to compile.
add_library(stoker_trainer_tensors OBJECT
  classifier.cpp optimizer.cpp process.cpp
  detail/clones.cpp detail/devices.cpp detail/exchange.cpp detail/first_values.cpp
  detail/gpu_survey.cpp detail/gradients.cpp
  detail/layer_graph.cpp detail/nccl_reducer.cpp detail/own_randomness.cpp detail/reducer.cpp detail/updater.cpp
  detail/tensor_pool.cpp detail/weights.cpp
  lc0/layers.cpp lc0/policy_heads.cpp lc0/resnet.cpp lc0/task.cpp
  models/cifarnet.cpp models/inception.cpp models/large_product.cpp models/layers.cpp models/lenet.cpp models/mobilenet.cpp
  models/resnet.cpp models/torchscript.cpp)
stoker_target(stoker_trainer_tensors)
# It includes all of ATen's functions, some of which have the names of the models' own.
set_source_files_properties(models/large_product.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
stoker_precompile(stoker_trainer_tensors tensors.h)
target_link_libraries(stoker_trainer_tensors PRIVATE
  stoker::pipeline stoker_libtorch fmt::fmt nlohmann_json::nlohmann_json)

stoker_library(trainer
  SOURCES checkpoint.cpp evaluation.cpp placement.cpp plan_evaluation.cpp plan_training.cpp
          schedule.cpp trainer.cpp workers.cpp
          detail/checkpoint_files.cpp detail/checkpoint_json.cpp detail/class_matching.cpp
          detail/classifier_json.cpp detail/collectives.cpp detail/file_marks.cpp
          detail/foreign_checkpoints.cpp detail/planning.cpp detail/pretrained.cpp detail/roll_call.cpp
          detail/run_choice.cpp detail/run_folder.cpp detail/run_split.cpp detail/safetensors.cpp
          detail/summaries.cpp
          lc0/config.cpp lc0/description.cpp lc0/moves.cpp lc0/plan_evaluation.cpp
          lc0/plan_training.cpp lc0/sets.cpp lc0/weights.cpp
          $<TARGET_OBJECTS:stoker_trainer_tensors>
  HEADERS averaging.h checkpoint.h classifier.h evaluation.h module_task.h optimizer.h placement.h plan.h
          precision.h process.h schedule.h step_result.h task.h trainer.h warm_start.h workers.h
          detail/own_randomness.h lc0/config.h lc0/plan.h lc0/task.h)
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
