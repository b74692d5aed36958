# Where the Python package is built and tested, in .env/python.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  # What pyproject.toml asks for
  - scikit-build-core
  - nanobind=2
  - patchelf
  - numpy
  - ml_dtypes
  # What the tests use
  - pytest
  - pytorch=2.10.*=cpu_mkl*
  - lightning
  - accelerate
  - transformers
  - datasets
  - tiktoken
  - pycocotools
  - minio-server
  - jax
  - jaxlib=*=cpu*
  # What the tests of the commands check them against
  - torchvision=*=cpu*
  - safetensors
  - huggingface_hub
  - tensorboard
  - webdataset
  # What the tests of the manual read it with
  - markdown-it-py
