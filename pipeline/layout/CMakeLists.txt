target_sources(stoker_pipeline PRIVATE
  ambiguity.cpp class_folders.cpp class_names.cpp class_order.cpp detection.cpp finding.cpp
  folder.cpp layout.cpp record_files.cpp relabelling.cpp saved_reading.cpp search.cpp
  shard_labels.cpp shard_series.cpp split_folders.cpp split_names.cpp)
