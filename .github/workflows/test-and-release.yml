name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.packages }}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { packages: "napari[pyqt6]", qt: pyqt6 }
          - { packages: "napari[pyside6]", qt: pyside6 }
          - { packages: "napari[pyqt6]==0.9.2", qt: pyqt6 }
    env:
      QT_API: ${{ matrix.qt }}
      PYTEST_QT_API: ${{ matrix.qt }}
      PACKAGES: ${{ matrix.packages }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python start.py lint
      - run: .venv/bin/python -m pip install "$PACKAGES"
      - run: python start.py test

  oldest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # pandas 2 reads text to 12 digits, and that test asks for 14.
      - run: python start.py oldest tests --deselect tests/io/landmark_formats/test_writers.py::test_round_trip

  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install build twine npe2
      - run: npe2 validate src/napari_shapemaps/napari.yaml
      - run: python -m build
        env:
          SHAPEMAPS_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      - run: twine check --strict dist/*
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, oldest, build]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
