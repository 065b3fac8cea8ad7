site_name: cyclic_te
site_description: Factor models and boosted trees for tables whose patterns drift
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
exclude_docs: "*.py"
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
nav:
  - Start: index.md
  - Guides:
      - compare.md
      - command-line.md
      - factor-model.md
      - gbdte.md
      - time.md
      - updates.md
      - scorecards.md
      - losses.md
      - distributions.md
      - elasticity.md
      - uplift.md
      - insurance.md
      - plots.md
      - drift-analysis.md
      - report.md
      - dask.md
      - saving.md
      - scikit-learn.md
  - Look up:
      - data.md
      - limits.md
      - datasets.md
      - from-cyclic-boosting.md
      - reference.md
  - Background:
      - method.md
      - accuracy.md
      - speed.md
      - architecture.md
