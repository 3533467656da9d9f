name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      target:
        description: The one target to run
      against:
        description: Its last good build

permissions:
  contents: read

env:
  SPIRV_ASSAY: target/release/spirv-assay

jobs:
  shard:
    runs-on: ubuntu-latest
    container: rust:bookworm
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/install-drivers.sh
      - run: reports/nightly.sh shard night "$SHARD" "$GITHUB_RUN_ID" --time 2h
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          # With these, the run is given --against, and only a regression is red.
          SPIRV_ASSAY_TARGET: ${{ inputs.target || vars.SPIRV_ASSAY_TARGET }}
          SPIRV_ASSAY_AGAINST: ${{ inputs.against || vars.SPIRV_ASSAY_AGAINST }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: night/shard-${{ matrix.shard }}
          overwrite: true

  replay:
    runs-on: ubuntu-latest
    container: rust:bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/install-drivers.sh
      - run: reports/replay.sh replay reports/findings corpus/findings >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: replay
          path: replay
          overwrite: true

  report:
    needs: shard
    # A shard that fails is named in the report.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: rust:bookworm
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: night
      - run: reports/nightly.sh merge night
      - run: cat night/report/summary.md >>"$GITHUB_STEP_SUMMARY"
        if: always()
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: night/report
          overwrite: true
