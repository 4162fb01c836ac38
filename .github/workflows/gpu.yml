# Its results are an artifact, which a maintainer commits: the job that runs agents cannot write.
name: Verify a submission, or run the baselines
on:
  workflow_dispatch:
    inputs:
      submission:
        description: A folder in submissions/ to verify. Leave it empty to run the baselines.
      suite:
        description: A suite or a task
        default: core
      track:
        type: choice
        options: [quick, full]
permissions:
  contents: read
jobs:
  run:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 2880
    env:
      SUBMISSION: ${{ inputs.submission }}
      SUITE: ${{ inputs.suite }}
      TRACK: ${{ inputs.track }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make .venv/installed-dev
      - if: inputs.submission != ''
        run: |
          python=$(.ci/interpreter "submissions/$SUBMISSION")
          .venv/bin/offbench verify "submissions/$SUBMISSION" --task "$SUITE" --track "$TRACK" --python "$python"
      - if: inputs.submission == ''
        run: make baselines
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: leaderboard
          path: |
            leaderboard/records
            leaderboard/verifications
