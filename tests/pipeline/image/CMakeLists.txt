stoker_test(image_test
  SOURCES augmentation_test.cpp codecs_test.cpp decoding_test.cpp flattening_test.cpp
          jpeg_shortcuts_test.cpp operations_test.cpp output_test.cpp preprocessor_test.cpp recipes_test.cpp
  LIBRARIES stoker::pipeline JPEG::JPEG PkgConfig::hwy ZLIB::ZLIB nlohmann_json::nlohmann_json)
