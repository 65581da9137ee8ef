# Copy this to .github/workflows/opgauge.yml. It assumes that requirements-test.txt installs opgauge
# and your frameworks, and that you have committed the output of `opgauge baseline`.
name: opgauge

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  accuracy:
    runs-on: ubuntu-latest
    env:
      OPGAUGE_CACHE: ${{ github.workspace }}/.opgauge-cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements-test.txt
      - name: Keep compiled programs between runs
        uses: actions/cache@v4
        with:
          path: .opgauge-cache
          key: opgauge-${{ runner.os }}-${{ hashFiles('requirements-test.txt') }}
      - run: opgauge run --baseline opgauge-baseline.yaml --out opgauge-results
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('opgauge-results/summary.md') != '' }}
        run: cat opgauge-results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: opgauge-results
          path: opgauge-results
