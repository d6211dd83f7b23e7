# fetch_sources PACKAGE...: a build downloads its pinned archives from GitHub. Debian's source packages hold the same
# files, so this puts those where the build looks first, under their hashes. It leaves apt's own state alone.
fetch_sources() (
  local downloads=${XDG_CACHE_HOME:-$HOME/.cache}/onnxtrim/downloads package archive missing=()
  command -v apt-get >/dev/null || return 0
  for package in "$@"; do
    [[ -e $downloads/$package.fetched ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$downloads" "$work/lists/partial" && cd "$work" || return
  # shellcheck disable=SC2016 # These are apt's variables.
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
    grep -Ei 'debian|ubuntu' | sort -u >sources.list
  local own=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${own[@]}" update >&2 || true
  for package in "${missing[@]}"; do
    apt-get "${own[@]}" source --download-only "$package" >&2 || continue
    for archive in "$package"_*.orig.tar.*; do
      mv "$archive" "$downloads/$(sha256sum "$archive" | cut -d ' ' -f 1).tar.gz"
    done
    touch "$downloads/$package.fetched"
  done
)
