# What TurboLoader needs, in .env/turboloader. It is not on conda-forge, and comes through pip.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - numpy
  - crc32c
