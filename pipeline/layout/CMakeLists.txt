stoker_pipeline_sources(layout
  ambiguity.cpp class_folders.cpp class_names.cpp class_order.cpp detection.cpp finding.cpp fingerprint.cpp
  folder.cpp record_files.cpp relabelling.cpp saved_reading.cpp search.cpp shard_labels.cpp
  shard_series.cpp split_folders.cpp split_names.cpp)
