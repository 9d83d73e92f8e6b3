#!/usr/bin/env bash
# Installs TensorBoard and the wandb client in build/python-readers, if they are not there.
set -euo pipefail
cd "$(dirname "$0")/../.."

readers=build/python-readers
wanted=tests/trackers/requirements.txt
if cmp -s "$wanted" "$readers/requirements.txt"; then exit 0; fi
echo "Installing TensorBoard and wandb in $readers"
python=$(command -v /usr/bin/python3 || command -v python3)
"$python" -m venv "$readers"
"$readers/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
cp "$wanted" "$readers/requirements.txt"
