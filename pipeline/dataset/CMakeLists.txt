stoker_pipeline_sources(dataset dataset.cpp mixture.cpp zip.cpp)
stoker_pipeline_sources(samples
  batch_assembler.cpp collator.cpp operation.cpp operation_chain.cpp per_part.cpp samples.cpp)
stoker_install_headers(pipeline/dataset cache.h operation.h)
