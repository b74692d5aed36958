set(sources compressed_file.cpp convert.cpp entries.cpp output_folder.cpp spool.cpp transcode.cpp)
target_sources(stoker_pipeline PRIVATE ${sources})
target_link_libraries(stoker_pipeline PRIVATE ZLIB::ZLIB)
stoker_install_headers(pipeline/convert convert.h)
