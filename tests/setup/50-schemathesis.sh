# shellcheck shell=bash
from_pypi schemathesis schemathesis==4.32.5
export TOOLGATE_TEST_SCHEMATHESIS="$CACHE/schemathesis/bin/schemathesis"
