name: GPU gate

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: gpu-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # A fork's code would run on your own machine. The environment "gpu-forks" must have required reviewers, and
  # the repository variable GPU_FOR_FORKS must say that it has; otherwise a fork fails here.
  approve:
    if: github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-24.04
    environment: gpu-forks
    steps:
      - env:
          ENABLED: ${{ vars.GPU_FOR_FORKS }}
        run: test "$ENABLED" = reviewed

  gate:
    needs: approve
    if: >-
      !cancelled() && (needs.approve.result == 'success' ||
      github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: [self-hosted, gpu]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: scripts/gpu-ci "$BASE"
      - name: Post the summary
        if: always()
        run: cat build-gpu-ci/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gpu-gate
          path: |
            build-gpu-ci/report.html
            build-gpu-ci/junit.xml
            build-gpu-ci/results

  # Require this one. A job that is skipped counts as passed, and `gate` is skipped when approval is refused.
  verdict:
    needs: gate
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - env:
          RESULT: ${{ needs.gate.result }}
        run: test "$RESULT" = success
