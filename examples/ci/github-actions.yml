# Copy to .github/workflows/nvsim.yml. It expects nvsim's source in nvsim/, as a submodule, and your saved
# results in baselines/.
name: Bandwidth curves
on: [push, pull_request]

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Build nvsim
        run: |
          sudo apt-get update
          sudo apt-get install -y build-essential cmake pkg-config libsimgrid-dev libcjson-dev libexpat1-dev libyajl-dev zlib1g-dev
          cmake -S nvsim -B build -DNVSIM_TESTS=OFF
          cmake --build build --parallel 4
      - name: Check the baselines
        run: |
          build/nvsim check baselines/*.json --tolerance 2% --junit nvsim-junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nvsim-junit
          path: nvsim-junit.xml
