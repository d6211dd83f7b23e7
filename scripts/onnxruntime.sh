source scripts/conda.sh

# Prints a prefix that holds ONNX Runtime's C++ package: ONNXRUNTIME_ROOT, or conda-forge's build, which it installs.
# Prints nothing, and says so, when there is neither.
find_onnxruntime() {
  local version=1.24.2
  if [[ -n ${ONNXRUNTIME_ROOT-} ]]; then
    echo "$ONNXRUNTIME_ROOT"
  else
    conda_prefix onnxruntime-$version "onnxruntime-cpp=$version=*_cpu" include/onnxruntime && return
    (($? == 127)) && echo "Leaving out the native command's ONNX Runtime, as ONNXRUNTIME_ROOT is not set." >&2
  fi
}
