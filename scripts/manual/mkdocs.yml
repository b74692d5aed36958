# `./run site` builds this. The site loads nothing from any other host.
site_name: Stoker
docs_dir: ../../docs
site_dir: ../../build/site
use_directory_urls: false
strict: true
hooks: [mkdocs_hooks.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey, accent: deep orange}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey, accent: deep orange}

extra_css: [style.css]
extra:
  generator: false

plugins:
  - search:
      # A name is found by its parts too: stoker.torch.Loader, image::Recipe, --batch_size=64.
      separator: '[\s\-.,:=()/`]+'

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # These are GitHub's anchors, so a link to a heading works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - concepts.md
      - migrating.md
  - Guides:
      - classify.md
      - detect.md
      - language.md
      - data.md
      - training.md
      - distributed.md
      - cpp.md
      - lc0.md
  - Reference:
      - reference/options.md
      - reference/commands.md
      - reference/python.md
      - C++ and C:
          - All headers: reference/cpp/index.md
          - reference/cpp/input.md
          - reference/cpp/formats.md
          - reference/cpp/images.md
          - reference/cpp/text.md
          - reference/cpp/runtime.md
          - reference/cpp/queues.md
          - reference/cpp/trainer.md
          - reference/cpp/lc0.md
          - reference/cpp/tools.md
          - reference/cpp/c.md
  - The project:
      - performance.md
      - architecture.md
      - project/examples/README.md
      - project/CHANGELOG.md
      - project/CONTRIBUTING.md
