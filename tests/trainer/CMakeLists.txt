stoker_test(trainer_test
  SOURCES checkpoint_test.cpp classifier_test.cpp clones_test.cpp commands_test.cpp
          host_test.cpp input_failure_test.cpp
          input_forms_test.cpp placement_test.cpp progress_test.cpp schedule_test.cpp
          timeline_test.cpp trainer_test.cpp updates_test.cpp workers_test.cpp
          "${PROJECT_SOURCE_DIR}/cli/training/progress.cpp"
  LIBRARIES stoker::trainer fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(trainer_test PRIVATE STOKER_PROGRAM="$<TARGET_FILE:stoker>")
add_dependencies(trainer_test stoker stoker-trainer)

stoker_test(lc0_training_test SOURCES lc0/commands_test.cpp lc0/config_test.cpp lc0/task_test.cpp
  LIBRARIES stoker::trainer fmt::fmt PkgConfig::zstd ZLIB::ZLIB)
target_compile_definitions(lc0_training_test PRIVATE STOKER_PROGRAM="$<TARGET_FILE:stoker>")
add_dependencies(lc0_training_test stoker stoker-trainer)
