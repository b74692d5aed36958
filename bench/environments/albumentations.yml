# Albumentations under PyTorch's DataLoader, in .env/albumentations. It comes through pip, with
# OpenCV's own build: see install.py.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pytorch=2.10.*=cpu_mkl*
  - pillow
