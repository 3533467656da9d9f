# A night on GitLab. Include this file, and add a pipeline schedule.
# The project's job timeout must be longer than the shards' --time.
#
# Set these as variables of the project:
#   SPIRV_ASSAY_TARGET    the one target to run
#   SPIRV_ASSAY_AGAINST   its last good build, given to --against, so that only a regression is red
#   SPIRV_ASSAY_BASELINE  a baseline, whose repros each merge request must then get through
.assay:
  image: rust:bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  variables:
    SPIRV_ASSAY: target/release/spirv-assay

assay-build:
  extends: .assay
  rules:
    - !reference [.assay, rules]
    - !reference [assay-replay, rules]
  script:
    - cargo build --release --locked
  artifacts:
    paths: [target/release/spirv-assay]
    expire_in: 1 day

assay-shard:
  extends: .assay
  # The install script wants Debian 12, root and micromamba.
  image:
    name: mambaorg/micromamba:debian12
    docker:
      user: root
  needs: [assay-build]
  parallel: 4
  timeout: 3h
  script:
    - scripts/install-drivers.sh
    - reports/nightly.sh shard night "$CI_NODE_INDEX/$CI_NODE_TOTAL" "$CI_PIPELINE_ID" --time 2h
  artifacts:
    when: always
    paths: [night/]
    expire_in: 1 week

assay-replay:
  extends: .assay
  image: !reference [assay-shard, image]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $SPIRV_ASSAY_BASELINE
  needs: [assay-build]
  script:
    - scripts/install-drivers.sh
    - >-
      "$SPIRV_ASSAY" fuzz --config "${SPIRV_ASSAY_CONFIG:-reports/nightly.toml}" --out replay
      --cases 0 --baseline "$SPIRV_ASSAY_BASELINE"
      ${SPIRV_ASSAY_TARGET:+--target "$SPIRV_ASSAY_TARGET"}
      ${SPIRV_ASSAY_AGAINST:+--against "$SPIRV_ASSAY_AGAINST"}
  artifacts:
    when: always
    paths: [replay/]
    reports:
      junit: replay/junit.xml

assay-report:
  extends: .assay
  needs: [assay-build, assay-shard]
  # A shard that fails is named in the report.
  when: always
  script:
    - reports/nightly.sh merge night
  artifacts:
    when: always
    paths: [night/report/]
    reports:
      junit: night/report/junit.xml
