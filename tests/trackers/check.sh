#!/usr/bin/env bash
# check.sh LOCKSTEP TEST_FILE: runs a test of this folder on that binary. Exits with 77 if it cannot.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

readers=$here/../../build/python-readers
if ! cmp -s "$here/requirements.txt" "$readers/requirements.txt"; then
  echo "[  SKIPPED ] Trackers: tests/trackers/install.sh has not installed the readers"
  exit 77
fi
LOCKSTEP=$(realpath "$1") exec "$readers/bin/python" -B "$here/$2" "${@:3}"
