# Add to .gitlab-ci.yml. It expects nvsim's source in nvsim/, as a submodule, and your saved results in
# baselines/.
bandwidth-curves:
  image: debian:12
  variables:
    GIT_SUBMODULE_STRATEGY: normal
  before_script:
    - apt-get update
    - apt-get install -y build-essential cmake pkg-config libsimgrid-dev libcjson-dev libexpat1-dev libyajl-dev zlib1g-dev
    - cmake -S nvsim -B build -DNVSIM_TESTS=OFF
    - cmake --build build --parallel 4
  script:
    - build/nvsim check baselines/*.json --tolerance 2% --junit nvsim-junit.xml
  artifacts:
    when: always
    reports:
      junit: nvsim-junit.xml
