name: faultline
description: Tries reported ML-backend bugs on this runner's PyTorch, candle and wgpu
inputs:
  args:
    description: The arguments of faultline, split at spaces
    default: run --format markdown
outputs:
  status:
    description: "faultline's exit status: 0 as expected, 1 news, 2 bad usage, 3 nothing could run"
    value: ${{ steps.faultline.outputs.status }}
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" key'
    - uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/faultline
        key: faultline-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - id: faultline
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" run'
      env:
        ARGS: ${{ inputs.args }}
