stoker_pipeline_sources(features
  as_stored.cpp features.cpp measurable.cpp specification.cpp tar_members.cpp values.cpp)
