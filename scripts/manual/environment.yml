# What writes the reference and builds the site, in .env/manual.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - markdown-it-py
  - mkdocs=1.6
  - mkdocs-material=9
  - tree_sitter=0.25
  - pip
