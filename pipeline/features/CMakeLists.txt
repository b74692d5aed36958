stoker_pipeline_sources(features features.cpp moved_features.cpp specification.cpp values.cpp writer.cpp)
