# `stoker` runs this program for the commands that need libtorch, with the same arguments.
stoker_program(stoker-trainer
  eval_summaries.cpp job.cpp launcher.cpp lc0_job.cpp main.cpp meter.cpp model_flags.cpp placement_flags.cpp
  probe.cpp progress.cpp signals.cpp train_flags.cpp worker_launcher.cpp
  ../eval.cpp ../predict.cpp ../train.cpp)
target_link_libraries(stoker-trainer PRIVATE stoker::trainer)
