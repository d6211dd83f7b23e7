# conda_prefix FOLDER SPECS MARK: installs packages from conda-forge, once for all clones, and prints its prefix.
# MARK is a file that they bring. The status is 127 if there is no program to install it with.
conda_prefix() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/onnxtrim/$1 conda specs
  read -ra specs <<<"$2"
  if [[ ! -e $prefix/$3 ]]; then
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
      echo "Installing $1 needs micromamba, mamba or conda." >&2
      return 127
    fi
    echo "Installing $1 in $prefix" >&2
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${specs[@]}" >&2 || return 1
  fi
  echo "$prefix"
}

# conda_python VERSION: prints the path of such an interpreter.
conda_python() {
  local prefix
  prefix=$(conda_prefix "python-$1" "python=$1 pip" bin/python) && echo "$prefix/bin/python"
}
