stoker_pipeline_sources(text
  document_index.cpp document_reader.cpp documents.cpp indexed_rows.cpp megatron_writer.cpp
  pack_stage.cpp packed_row.cpp packer.cpp packing.cpp token_catalog.cpp token_file.cpp tokens.cpp)
stoker_install_headers(pipeline/text megatron_writer.h options.h packing.h tokenizer.h)
