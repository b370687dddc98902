name: Lockstep GPU gate
description: >-
  Builds a base commit and HEAD, checks HEAD's results bit for bit, and fails if it is slower. It needs a runner with a
  GPU and compute-sanitizer, and a checkout that holds the base commit.

inputs:
  base:
    description: The commit to compare with; for a pull request, the first parent of its merge commit
    default: ${{ github.event_name == 'pull_request' && format('{0}^1', github.sha) || github.event.pull_request.base.sha || github.event.before }}
  build:
    description: The command that builds your project, in the root of a clean checkout
  program:
    description: The program that it builds, which calls lockstep::run_main
  record:
    description: In place of the program, a command that runs any CUDA program, which the gate then records
  step:
    description: Options for `lockstep record`, such as `--kernel flux`
  lockstep:
    description: The `lockstep` that records, if the runner has one; otherwise the action builds it
  tests:
    description: A command that runs your GPU tests
  hashes:
    description: Your committed hash file
  threshold:
    description: The largest slowdown that passes, in percent
  allow:
    description: The changes that do not fail the gate, separated by commas (hash, launches, missing, incomplete)
  arguments:
    description: More arguments for `lockstep gate`, one on each line
  artifact:
    description: The name of the artifact with the report and the results
    default: gpu-gate

runs:
  using: composite
  steps:
    - name: Compare HEAD with the base
      shell: bash
      # Inputs reach the script as variables, so no shell reads them as code.
      env:
        GATE_BASE: ${{ inputs.base }}
        GATE_BUILD: ${{ inputs.build }}
        GATE_PROGRAM: ${{ inputs.program }}
        GATE_RECORD: ${{ inputs.record }}
        GATE_STEP: ${{ inputs.step }}
        GATE_LOCKSTEP: ${{ inputs.lockstep }}
        GATE_TESTS: ${{ inputs.tests }}
        GATE_HASHES: ${{ inputs.hashes }}
        GATE_THRESHOLD: ${{ inputs.threshold }}
        GATE_ALLOW: ${{ inputs.allow }}
        GATE_ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/scripts/gpu-ci-action"'
    - name: Keep the report
      if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: |
          build-gpu-ci/report.html
          build-gpu-ci/junit*.xml
          build-gpu-ci/results
