name: faultline
description: Runs your checks on PyTorch and other runtimes, and fails a pull request that breaks, slows or bloats them
inputs:
  args:
    description: The arguments of faultline, split at spaces
    default: run --format markdown
  token:
    description: For the comment that `gate --format markdown` keeps on a pull request. Empty for no comment
    default: ${{ github.token }}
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
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/faultline
        key: faultline-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" build'
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
    # Now, since actions/cache itself saves only after a job that passed, and news fails the job.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/faultline
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: faultline
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" run'
      env:
        ARGS: ${{ inputs.args }}
    # A step of its own, so that the code under test never has the token.
    - if: always() && steps.faultline.outputs.status != '' && github.event.pull_request.number && inputs.token != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" comment'
      env:
        ARGS: ${{ inputs.args }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        TOKEN: ${{ inputs.token }}
