#!/usr/bin/env bash
# Fuzzes the parsers under ASan and UBSan, one harness at a time. Needs clang and libFuzzer.
# Usage: [DURATION_S=600] tests/fuzz/run.sh SCRATCH_FOLDER [HARNESS...]
# Further seeds may be put in SCRATCH_FOLDER/HARNESS/corpus. Findings are left in SCRATCH_FOLDER/HARNESS/found.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "${1:?name a scratch folder}"
scratch=$(cd "$1" && pwd)
shift
(($# > 0)) || set -- log smi xml import topology options documents msccl chakra profile aicb

CC=clang CXX=clang++ cmake -S "$root" -B "$scratch/build" -DNVSIM_SANITIZE=ON \
    -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link >/dev/null
cmake --build "$scratch/build" --target fuzzer >/dev/null

add_seeds() {
    case $1 in
    smi) cp "$root"/examples/import/*.txt corpus ;;
    xml) cp "$root"/examples/import/*.xml corpus ;;
    import) cp "$root"/examples/import/* corpus ;;
    topology) cp "$root"/topologies/{dgx[12]*,*_quad.json,pcie*,parts/*} "$root"/examples/topologies/gh200* corpus ;;
    documents) cp "$root"/examples/{jobs,studies}/* "$root"/tests/fuzz/seeds/documents/* corpus ;;
    msccl) for gpus in 2 4; do "$root"/examples/algorithms/halving_doubling.py $gpus >corpus/$gpus.xml; done ;;
    *) cp "$root/tests/fuzz/seeds/$1"/* corpus ;;
    esac
}

status=0
for harness; do
    mkdir -p "$scratch/$harness"/{corpus,found}
    cd "$scratch/$harness"
    add_seeds "$harness"
    cp "$scratch/build/tests/fuzzer" .
    # With -fork, fuzzing goes on after a finding.
    HARNESS=$harness TMPDIR=$PWD ./fuzzer corpus -max_total_time="${DURATION_S:-600}" -max_len=8192 -timeout=25 \
        -fork=1 -ignore_crashes=1 -artifact_prefix=found/ >fuzzer.log 2>&1 || status=1
    findings=$(find found -type f ! -name 'slow-*' | wc -l)
    echo "$harness: $(grep -oP '^#\K\d+(?=: )' fuzzer.log | tail -n 1) executions, $findings findings"
    ((findings == 0)) || status=1
done
exit $status
