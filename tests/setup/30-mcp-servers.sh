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

export TOOLGATE_TEST_PYTHON_SERVERS="$CACHE/python-servers"
mapfile -t pinned <tests/setup/python-servers.txt
from_pypi python-servers "${pinned[@]}"

# The conformance server is an example, which only the source distribution has.
get_conformance_server() {
  local folder=$TOOLGATE_TEST_PYTHON_SERVERS version
  version=$(sed -n 's/^mcp==//p' tests/setup/python-servers.txt)
  "$folder/bin/pip" --quiet --disable-pip-version-check download --no-deps --no-binary mcp --dest "$folder" "mcp==$version"
  tar -xzOf "$folder/mcp-$version.tar.gz" \
    "mcp-$version/examples/servers/everything-server/mcp_everything_server/server.py" >"$folder/conformance_server.py"
}
[[ -s $TOOLGATE_TEST_PYTHON_SERVERS/conformance_server.py ]] || get_conformance_server
need git git
