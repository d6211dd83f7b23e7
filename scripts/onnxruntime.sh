# Prints a prefix that holds ONNX Runtime's C++ package: ONNXRUNTIME_ROOT, or conda-forge's build, which it installs.
# Prints nothing, and says so, when there is neither.
find_onnxruntime() {
  local version=1.24.2 conda
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/onnxtrim/onnxruntime-$version
  if [[ -n ${ONNXRUNTIME_ROOT-} ]]; then
    prefix=$ONNXRUNTIME_ROOT
  elif [[ ! -d $prefix/include/onnxruntime ]]; then
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
      echo "Leaving out the native command's ONNX Runtime: it needs ONNXRUNTIME_ROOT, micromamba, mamba or conda." >&2
      return
    fi
    echo "Installing ONNX Runtime $version in $prefix" >&2
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "onnxruntime-cpp=$version=*_cpu" >&2 || return
  fi
  echo "$prefix"
}
