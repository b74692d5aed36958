stoker_pipeline_sources(features features.cpp specification.cpp values.cpp writer.cpp)
