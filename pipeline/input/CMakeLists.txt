stoker_pipeline_sources(input
  class_order.cpp dataset_stats.cpp holdout.cpp input.cpp order.cpp recipe.cpp slim_datasets.cpp transform.cpp
  options/config_file.cpp options/flag_values.cpp options/flags.cpp options/image_flags.cpp
  options/input_flags.cpp)
