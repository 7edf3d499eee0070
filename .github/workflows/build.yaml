name: Build

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install build twine
      - run: python -m build && twine check --strict dist/*
      - name: Run the demo from the wheel, the sdist and the repository
        working-directory: ${{ runner.temp }}
        run: |
          for source in "$GITHUB_WORKSPACE"/dist/* "git+file://$GITHUB_WORKSPACE"; do
            python -m venv --clear trial && trial/bin/pip install --quiet "$source" && trial/bin/census-sc demo || exit 1
          done
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist
