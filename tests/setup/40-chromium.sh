# shellcheck shell=bash
# Chromium, for the console. TOOLGATE_TEST_CHROMIUM names one that is not on PATH.

find_chromium() {
  local candidate
  # Debian's wrapper script works only where the package is really installed.
  for candidate in "${TOOLGATE_TEST_CHROMIUM:-}" "$CACHE/debian/usr/lib/chromium/chromium" \
    chromium chromium-browser google-chrome; do
    if candidate=$(command -v "$candidate"); then
      export TOOLGATE_TEST_CHROMIUM="$candidate"
      return 0
    fi
  done
  return 1
}

find_chromium || from_debian chromium fonts-dejavu-core || { unpack_debian chromium && use_unpacked; } || true
find_chromium || fail "Chromium is needed; install it, or set TOOLGATE_TEST_CHROMIUM"
