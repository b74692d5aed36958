# The loaders of tables and tokens, in .env/tables. They come through pip: see install.py.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pytorch=2.10.*=cpu_mkl*
  - torchvision=*=cpu*
  - crc32c
