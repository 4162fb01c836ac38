# It reads records and runs no agent.
name: Regenerate the leaderboard
on:
  push:
    branches: [main]
permissions:
  contents: write
concurrency: leaderboard
jobs:
  pages:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make install && .venv/bin/offbench leaderboard
      - name: Commit what has changed
        run: |
          git add leaderboard README.md
          git diff --cached --quiet && exit
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit -m 'Regenerate the leaderboard'
          git push
