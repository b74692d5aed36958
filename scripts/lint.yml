# The linters, in .env/lint. They are pinned because a new release brings new findings.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1
  - clang-22 # Has the built-in headers, such as stddef.h, that clang-tidy needs.
  - clang-format=22.1
  - ruff=0.16
  - mypy=2.3
  - shellcheck
  - actionlint
  # What the binding and the Python package are checked against.
  - nanobind=2
  - numpy
