# shellcheck shell=bash
# Node, the pinned npm packages, and what it takes to give a runtime a network of its own.

has_node() { has npm && node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)' 2>/dev/null; }
if ! has_node && from_conda node22 nodejs=22; then PATH="$CACHE/node22/bin:$PATH"; fi
has_node || fail "Node.js 20 or newer is needed, with npm"

if ! cmp -s tests/node/package-lock.json tests/node/node_modules/installed-lock.json; then
  echo "Installing the npm packages of the tests" >&2
  # This keeps to the lock file too. `npm ci` would insist on other platforms' optional packages being in it.
  npm install --prefix tests/node --no-save --ignore-scripts --no-audit --no-fund --loglevel=error
  cp tests/node/package-lock.json tests/node/node_modules/installed-lock.json
fi

PATH="$PATH:/usr/sbin:/sbin"
need unshare util-linux
need ip iproute2
unshare --net true 2>/dev/null || unshare --map-root-user --net true ||
  fail "the tests run agent runtimes in a network namespace, and this user may not create one"
