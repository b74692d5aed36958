# `stoker` runs this program for the commands that need libtorch, with the same arguments.
stoker_program(stoker-trainer
  classifier_kind.cpp eval_summaries.cpp job.cpp launcher.cpp main.cpp meter.cpp model_flags.cpp
  placement_flags.cpp probe.cpp progress.cpp signals.cpp task_kind.cpp train_flags.cpp worker_launcher.cpp
  lc0/lc0_kind.cpp
  ../eval.cpp ../predict.cpp ../train.cpp)
target_link_libraries(stoker-trainer PRIVATE stoker::trainer)
