# A night on GitLab. Include this file, and add a pipeline schedule.
# The project's job timeout must be longer than the shards' --time.
.assay:
  image: rust:bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  variables:
    SPIRV_ASSAY: target/release/spirv-assay

assay-build:
  extends: .assay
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
