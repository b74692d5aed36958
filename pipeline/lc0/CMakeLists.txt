stoker_pipeline_sources(lc0
  chunk_catalog.cpp chunk_list.cpp chunk_reader.cpp chunk_watcher.cpp format.cpp network_layout.cpp
  network_reader.cpp network_writer.cpp packed_record.cpp positions.cpp run_inflater.cpp settings.cpp
  stored_record.cpp)
stoker_install_headers(pipeline/lc0 format.h network.h options.h positions.h)
