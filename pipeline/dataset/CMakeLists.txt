stoker_pipeline_sources(dataset
  batch_assembler.cpp dataset.cpp mixture.cpp samples.cpp
  cache/cache.cpp cache/data_stamp.cpp cache/folder_store.cpp cache/memory_store.cpp)
stoker_install_headers(pipeline/dataset cache/cache.h)
