stoker_pipeline_sources(core
  annotations.cpp array.cpp batch.cpp catalog.cpp data_layout.cpp encoding.cpp numbers.cpp padding.cpp schema.cpp
  decoding_notes.cpp scratch_budget.cpp suggest.cpp transform.cpp workspace.cpp)
stoker_install_headers(pipeline/core
  annotations.h array.h batch.h catalog.h data_layout.h defaulted.h encoding.h open_options.h
  record.h schema.h)
