name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # Debian has both darknet and chromium as packages
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
