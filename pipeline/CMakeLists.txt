add_subdirectory(image)

stoker_library(pipeline
  SOURCES
    array.cpp batch.cpp benchmark.cpp cache.cpp catalog.cpp census.cpp dataset.cpp input.cpp
    inspect.cpp trace_file.cpp transform.cpp tuning.cpp verdict.cpp
    cache/capper.cpp cache/data_stamp.cpp cache/folder_store.cpp cache/image_cache.cpp
    cache/memory_store.cpp
    detail/batch_assembler.cpp detail/built_with.cpp detail/class_mixing.cpp
    detail/decoding_share.cpp detail/holdout.cpp detail/input_recipe.cpp detail/input_transform.cpp
    detail/padding.cpp detail/record_findings.cpp detail/slim_datasets.cpp
    detail/statistics_json.cpp detail/tuning_search.cpp
    features/as_stored.cpp features/features.cpp features/measurable.cpp features/specification.cpp
    features/tar_members.cpp features/values.cpp
    flags/config_file.cpp flags/flag_values.cpp flags/flags.cpp flags/image_flags.cpp
    flags/input_flags.cpp
    image/labelled.cpp image/preview.cpp image/detail/image_field.cpp image/detail/raw_layout.cpp
    image/mixing/beta.cpp image/mixing/mixer.cpp
    lc0/chunk_catalog.cpp lc0/chunk_list.cpp lc0/chunk_reader.cpp lc0/chunk_watcher.cpp
    lc0/network_layout.cpp lc0/network_reader.cpp lc0/network_writer.cpp lc0/packed_record.cpp
    lc0/positions.cpp lc0/settings.cpp lc0/stored_record.cpp
    summary/batches.cpp summary/event_file.cpp summary/messages.cpp summary/projector.cpp
    summary/reader.cpp summary/writer.cpp
  HEADERS
    array.h batch.h benchmark.h cache.h catalog.h dataset.h defaulted.h features.h input.h inspect.h open_options.h record.h transform.h
    trace_file.h tuning.h verdict.h
    formats/example.h image/labelled.h image/mixing.h image/preview.h layout/layout.h lc0/network.h lc0/options.h
    lc0/positions.h summary/writer.h)
stoker_as_shipped(stoker_pipeline)
target_link_libraries(stoker_pipeline
  PUBLIC stoker::runtime
  PRIVATE stoker_image stoker_boost fmt::fmt PkgConfig::deflate PkgConfig::isal PkgConfig::zstd PNG::PNG
          JPEG::JPEG PkgConfig::webp GIF::GIF PkgConfig::hwy PkgConfig::utf8proc PkgConfig::yaml nlohmann_json::nlohmann_json)

add_subdirectory(convert)
add_subdirectory(formats)
add_subdirectory(io)
add_subdirectory(layout)
