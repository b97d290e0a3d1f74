name: Gate

# Never pull_request_target: that would run a stranger's code with your secrets.
on: pull_request

permissions:
  contents: read
  # For the comment. A fork's token cannot write one, and the job's summary then has the answer.
  pull-requests: write

jobs:
  gate:
    # A pull request from a fork is a stranger's code, and stays off your own machines.
    runs-on: ${{ github.event.pull_request.head.repo.full_name == github.repository && vars.GPU_RUNNER || 'ubuntu-latest' }}
    steps:
      - uses: actions/checkout@v7
        with:
          # The merge commit, and the base that is its first parent.
          fetch-depth: 2
          persist-credentials: false
      - uses: OWNER/faultline@main
        with:
          args: gate --base HEAD^ --format markdown
