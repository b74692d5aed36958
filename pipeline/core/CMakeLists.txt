stoker_pipeline_sources(core
  array.cpp batch.cpp catalog.cpp data_layout.cpp padding.cpp suggest.cpp transform.cpp)
stoker_install_headers(pipeline/core array.h batch.h catalog.h data_layout.h defaulted.h open_options.h record.h)
