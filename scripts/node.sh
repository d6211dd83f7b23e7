source scripts/conda.sh

# Puts Node.js 20 or later on PATH. Debian 12's is too old.
use_node() {
  command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' && return
  echo "There is no Node.js 20 or later on PATH, so conda-forge's is used." >&2
  local prefix
  prefix=$(conda_prefix nodejs-22 nodejs=22 bin/npm)
  PATH=$prefix/bin:$PATH
}

install_npm_packages() {
  [[ bindings/js/node_modules/.package-lock.json -nt bindings/js/package-lock.json ]] ||
    npm --prefix bindings/js ci --ignore-scripts --no-audit --no-fund >&2
}
