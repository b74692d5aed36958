# The headers at the top are those that the manual shows. Each folder adds its sources and headers.
stoker_library(pipeline HEADERS
  benchmark.h dataset.h features.h input.h transform.h tuning.h verdict.h convert/convert.h summary/writer.h)
stoker_as_shipped(stoker_pipeline)
set_target_properties(stoker_pipeline PROPERTIES UNITY_BUILD_MODE GROUP)
target_link_libraries(stoker_pipeline
  PUBLIC stoker::runtime
  PRIVATE stoker_image stoker_boost fmt::fmt PkgConfig::deflate PkgConfig::isal PkgConfig::zstd PNG::PNG
          JPEG::JPEG PkgConfig::webp GIF::GIF PkgConfig::hwy PkgConfig::utf8proc PkgConfig::yaml
          nlohmann_json::nlohmann_json simdjson::simdjson)

foreach(folder core io formats layout dataset features image text lc0 input)
  add_subdirectory(${folder})
endforeach()

# What the library loads at run time. It cannot depend on those, since they link it.
add_custom_target(stoker_modules ALL)
if(STOKER_BUILD_ARROW)
  add_subdirectory(arrow)
  add_dependencies(stoker_modules stoker_arrow)
endif()
