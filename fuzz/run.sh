#!/bin/sh
# Fuzzes the targets of src/fuzzing/ with libFuzzer: fuzz/run.sh SECONDS TARGET...
# It needs a clang with libFuzzer, which CLANG can name. Copy what it finds into fuzz/inputs/TARGET/, where the tests run it.
set -eu
cd "$(dirname "$0")/.."
seconds=$1
shift

# Only this crate is instrumented, so the release build's dependencies serve as they are.
cargo rustc --release --lib --crate-type staticlib -- --cfg fuzzing -C overflow-checks -C debug-assertions \
  -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=4 -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
  -C llvm-args=-sanitizer-coverage-pc-table -C llvm-args=-sanitizer-coverage-trace-compares
mkdir -p target/fuzz
"${CLANG:-clang}" -fsanitize=fuzzer target/release/libmemprofile.a -o target/fuzz/fuzzer

for target; do
  mkdir -p "target/fuzz/$target"
  MEMPROFILE_FUZZ_TARGET=$target target/fuzz/fuzzer -max_total_time="$seconds" -timeout=10 -rss_limit_mb=2048 \
    -artifact_prefix="target/fuzz/$target-" "target/fuzz/$target" "fuzz/inputs/$target"
done
