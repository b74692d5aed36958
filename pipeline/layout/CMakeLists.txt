stoker_pipeline_sources(label_tables
  hugging_face.cpp label_tables/image_index.cpp label_tables/label_tables.cpp
  label_tables/labelled_rows.cpp label_tables/loaded_table.cpp label_tables/table_labels.cpp)
stoker_pipeline_sources(annotated
  annotated/annotated.cpp annotated/coco.cpp annotated/coco_annotations.cpp
  annotated/coco_file.cpp annotated/json_lists.cpp
  annotated/masks.cpp annotated/paired_images.cpp annotated/path_roles.cpp annotated/site.cpp
  annotated/voc.cpp annotated/yolo.cpp)
stoker_pipeline_sources(layout
  ambiguity.cpp class_folders.cpp class_names.cpp class_order.cpp detection.cpp finding.cpp fingerprint.cpp
  folder.cpp record_files.cpp relabelling.cpp saved_reading.cpp search.cpp shard_labels.cpp
  shard_series.cpp split_folders.cpp split_names.cpp)
