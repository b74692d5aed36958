stoker_pipeline_sources(input
  class_order.cpp dataset_stats.cpp holdout.cpp input.cpp open_data.cpp order.cpp presets.cpp
  recipe.cpp sampling.cpp targets.cpp tokens.cpp transform.cpp lc0/preset.cpp)
stoker_pipeline_sources(options
  slim.cpp
  options/config_file.cpp options/flags.cpp options/input_flags.cpp options/option_types.cpp
  options/table.cpp
  options/table/annotations.cpp options/table/data.cpp options/table/images.cpp
  options/table/lc0.cpp options/table/order.cpp options/table/tokens.cpp)
