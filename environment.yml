# What Stoker builds with. ./run makes .env/conda from this list, and swaps in a CUDA build of
# libtorch where there is a GPU. Keep to one package a line.
channels: [conda-forge, nodefaults]
dependencies:
  # Tools
  - gxx_linux-64=14
  - cmake>=3.25
  - ninja
  - ccache
  - pkg-config
  # runtime
  - tbb-devel
  - libboost-headers
  - fmt
  # pipeline
  - zstd
  - zlib
  - libdeflate
  - isa-l
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - giflib
  - libtiff
  - libcurl # It brings OpenSSL, whose SHA-256 the tests use.
  - libhwy
  - nlohmann_json
  - yaml-cpp
  - libutf8proc
  - simdjson
  # pipeline/arrow
  - libparquet
  # c
  - dlpack
  # trainer
  - libtorch=2.10.*=cpu_mkl*
  - openmpi=5
  # Tests and benchmarks
  - gtest
  - gmock
  - rapidcheck
  - libprotobuf # Only as a host's own, for Stoker to live beside.
  - benchmark
