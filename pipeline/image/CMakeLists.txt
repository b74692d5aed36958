# Codecs, kernels and recipes. The objects become part of stoker::pipeline.
add_library(stoker_image OBJECT
  built_in_recipes.cpp preprocessor.cpp recipe.cpp mixing/average.cpp
  codecs/bmp.cpp codecs/bmp_header.cpp codecs/codecs.cpp codecs/encoders.cpp codecs/exif.cpp codecs/gif.cpp
  codecs/huffman_scan.cpp codecs/huffman_table.cpp codecs/jpeg.cpp codecs/jpeg_hooks.cpp codecs/palette.cpp
  codecs/baseline_rows.cpp codecs/entry_points.cpp codecs/jpeg_coefficients.cpp codecs/jpeg_header.cpp
  codecs/scan_bytes.cpp detail/row_window.cpp kernels/jpeg_pixels.cpp
  codecs/flattening.cpp codecs/netpbm.cpp codecs/png.cpp codecs/raw.cpp codecs/stored_pixels.cpp
  codecs/png_bytes.cpp codecs/tiff.cpp codecs/tiff_file.cpp codecs/upright.cpp codecs/webp.cpp
  detail/boxes.cpp detail/float_ops.cpp detail/geometry.cpp detail/policies.cpp detail/renderer.cpp
  detail/objects.cpp detail/painter.cpp detail/picture.cpp detail/plan.cpp detail/projection.cpp
  detail/rehearsal.cpp detail/uint8_augmenter.cpp detail/taps.cpp detail/view.cpp
  kernels/blend.cpp kernels/colour.cpp kernels/copy.cpp kernels/levels.cpp kernels/resample.cpp
  kernels/blur.cpp kernels/project.cpp kernels/store.cpp kernels/warp.cpp)
stoker_target(stoker_image)
# Highway includes each of these once for every instruction set.
set_source_files_properties(kernels/blend.cpp kernels/colour.cpp kernels/copy.cpp kernels/resample.cpp
  kernels/blur.cpp kernels/jpeg_pixels.cpp kernels/store.cpp mixing/average.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
stoker_as_shipped(stoker_image)
if(STOKER_SANITIZE STREQUAL thread)
  # The kernels share nothing between threads, so one instruction set shows as much as all.
  target_compile_definitions(stoker_image PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()
if(STOKER_SANITIZE MATCHES fuzzer)
  # With the sanitizers' checks inlined, Clang would optimise this file for over nine minutes.
  set_source_files_properties(kernels/jpeg_pixels.cpp PROPERTIES COMPILE_OPTIONS -O0
                              SKIP_PRECOMPILE_HEADERS ON)
endif()
# Only the fused multiply-adds that the kernels ask for: others would move crops between machines.
target_compile_options(stoker_image PRIVATE -O3 -ffp-contract=off)
target_link_libraries(stoker_image PUBLIC stoker::runtime
                      PRIVATE JPEG::JPEG PNG::PNG PkgConfig::webp GIF::GIF PkgConfig::tiff ZLIB::ZLIB
                              PkgConfig::deflate PkgConfig::hwy fmt::fmt)

stoker_pipeline_sources(image
  labelled.cpp preview.cpp verbs.cpp detail/image_field.cpp mixing/beta.cpp mixing/mixer.cpp
  cache/cache.cpp cache/data_stamp.cpp cache/downscaler.cpp cache/folder_store.cpp
  cache/image_cache.cpp cache/memory_store.cpp)
stoker_pipeline_sources(targets
  annotated.cpp drawing/lettering.cpp drawing/samples.cpp targets/mask_source.cpp
  targets/mask_survey.cpp targets/mosaic.cpp targets/scene.cpp targets/scene_painter.cpp
  targets/scene_reader.cpp targets/survey.cpp targets/views.cpp)
stoker_install_headers(pipeline/image
  annotated.h labelled.h mixing.h operations.h preprocess.h preprocessor.h preview.h recipe.h)
