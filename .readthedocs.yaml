version: 2
build:
  os: ubuntu-24.04
  tools:
    python: "3.13"
  jobs:
    pre_build: # so that all tutorials run
      - python -c "import census_sc as cs; cs.datasets.peng2019()"
python:
  install:
    - { method: pip, path: ., extra_requirements: [doc] }
sphinx:
  configuration: docs/conf.py
  fail_on_warning: true
