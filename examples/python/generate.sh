#!/usr/bin/env bash
# Builds the package `dossier` from the .proto files, beside this script.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../../proto"
python -m grpc_tools.protoc -I . --python_out="$here" --grpc_python_out="$here" \
  --mypy_out="quiet:$here" --mypy_grpc_out="quiet:$here" dossier/*/v1/*.proto
