# A pull request runs its own code, and its own copy of this file, on your runner. So nothing in this file can keep a
# fork off that machine. Only the repository's settings can: docs/ci.md names them.
name: GPU gate

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: gpu-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # Make this job the required check.
  verdict:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./
