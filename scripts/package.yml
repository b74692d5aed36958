# What builds the Python packages, in .env/package. The wheel serves this Python and all later ones.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - python-build
  - auditwheel
  - wheel
