# shellcheck shell=bash
# Node 22 for the conformance suite, the Python server that passes it, and the git server.

is_node_22() { "$1" -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; }
if is_node_22 node; then
  TOOLGATE_TEST_NODE_22=$(command -v node)
elif from_conda node22 nodejs=22; then
  TOOLGATE_TEST_NODE_22="$CACHE/node22/bin/node"
else
  fail "the conformance suite needs Node.js 22 or newer; install it, or micromamba to get it with"
fi
export TOOLGATE_TEST_NODE_22

install_python_servers() {
  local folder=$1 python=python3 version
  if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
    from_conda python python=3.11 && python="$CACHE/python/bin/python3" || from_debian python3-venv ||
      fail "Python 3.10 or newer is needed, with its venv module"
  fi
  echo "Installing the Python servers of the tests" >&2
  "$python" -m venv --clear "$folder"
  local pip=("$folder/bin/pip" --quiet --disable-pip-version-check)
  "${pip[@]}" install --requirement tests/setup/python-servers.txt
  # The conformance server is an example, which only the source distribution has.
  version=$(sed -n 's/^mcp==//p' tests/setup/python-servers.txt)
  "${pip[@]}" download --no-deps --no-binary mcp --dest "$folder" "mcp==$version"
  tar -xzOf "$folder/mcp-$version.tar.gz" \
    "mcp-$version/examples/servers/everything-server/mcp_everything_server/server.py" >"$folder/conformance_server.py"
  cp tests/setup/python-servers.txt "$folder/installed.txt"
}

export TOOLGATE_TEST_PYTHON_SERVERS="$CACHE/python-servers"
cmp -s tests/setup/python-servers.txt "$TOOLGATE_TEST_PYTHON_SERVERS/installed.txt" ||
  install_python_servers "$TOOLGATE_TEST_PYTHON_SERVERS"
need git git
