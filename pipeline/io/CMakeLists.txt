stoker_pipeline_sources(io
  arrow_module.cpp atomic_file.cpp byte_reader.cpp compression.cpp content_sample.cpp crc.cpp deflate.cpp file.cpp
  folder_lock.cpp local_file.cpp output_guard.cpp parse_value.cpp patterns.cpp tar.cpp text.cpp
  windows_paths.cpp zstd.cpp
  remote/command.cpp remote/command_text.cpp remote/curl_library.cpp remote/http.cpp
  remote/http_headers.cpp remote/http_request.cpp remote/schemes.cpp remote/names.cpp
  remote/remote_reader.cpp remote/buckets.cpp remote/shard_cache.cpp)
stoker_install_headers(pipeline/io file_system.h)

# libcurl is not linked, but loaded on first use: from where it is now, if it is still there.
find_library(STOKER_CURL_LIBRARY curl HINTS "${STOKER_CURL_INCLUDE_DIR}/../lib")
set(curl_folder /usr/lib)
if(STOKER_CURL_LIBRARY)
  cmake_path(GET STOKER_CURL_LIBRARY PARENT_PATH curl_folder)
endif()
set_source_files_properties(remote/curl_library.cpp TARGET_DIRECTORY stoker_pipeline
  PROPERTIES COMPILE_DEFINITIONS "STOKER_CURL_FOLDER=\"${curl_folder}\"")
target_include_directories(stoker_pipeline SYSTEM PRIVATE "${STOKER_CURL_INCLUDE_DIR}")
target_link_libraries(stoker_pipeline PRIVATE ${CMAKE_DL_LIBS})
