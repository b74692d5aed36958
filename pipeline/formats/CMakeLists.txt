stoker_pipeline_sources(formats
  cifar.cpp example.cpp file_sharding.cpp format.cpp idx.cpp image_folder.cpp labels.cpp lines.cpp
  npy.cpp npy_header.cpp npy_images.cpp npy_values.cpp npy_writer.cpp partners.cpp rows.cpp
  shards.cpp side_files.cpp tfrecord.cpp tfrecord_reader.cpp unknown.cpp webdataset.cpp
  webdataset_reader.cpp wire.cpp)
stoker_install_headers(pipeline/formats example.h)
