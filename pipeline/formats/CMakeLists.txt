target_sources(stoker_pipeline PRIVATE
  cifar.cpp dealing.cpp example.cpp format.cpp idx.cpp image_folder.cpp labels.cpp
  lines.cpp mixture.cpp npy.cpp npy_header.cpp npy_images.cpp npy_values.cpp npy_writer.cpp partners.cpp rows.cpp
  shards.cpp side_files.cpp tfrecord.cpp tfrecord_reader.cpp unknown.cpp webdataset.cpp
  webdataset_reader.cpp wire.cpp)
