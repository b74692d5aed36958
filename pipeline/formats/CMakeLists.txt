stoker_pipeline_sources(formats
  cifar.cpp file_sharding.cpp framed.cpp idx.cpp image_folder.cpp labels.cpp lines.cpp npy.cpp
  npy_header.cpp npy_images.cpp npy_values.cpp npy_writer.cpp partners.cpp rows.cpp shards.cpp
  side_files.cpp table.cpp tfrecord.cpp tfrecord_reader.cpp unknown.cpp webdataset.cpp
  index_store.cpp indexing_reader.cpp shard_index.cpp webdataset_reader.cpp)
stoker_pipeline_sources(encodings
  example.cpp example_encoding.cpp example_pixels.cpp example_reader.cpp field_names.cpp
  image_signatures.cpp plain_encodings.cpp raw_layout.cpp webdataset_encoding.cpp
  wire.cpp)
stoker_pipeline_sources(tables
  tables/cell_value.cpp tables/columnar.cpp tables/csv.cpp tables/csv_layout.cpp
  tables/hugging_face_features.cpp tables/json_lines.cpp tables/row.cpp tables/row_encoding.cpp
  tables/row_groups.cpp tables/table_catalog.cpp json_fields.cpp)
stoker_pipeline_sources(tables
  annotations/annotated_images.cpp annotations/outline.cpp annotations/usual_fields.cpp)
stoker_install_headers(pipeline/formats example.h format.h)
