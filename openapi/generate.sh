#!/bin/sh
# Generates the clients that it is given, or all three, into build/sdk. `make sdk` runs it.
set -eu
clients=${*:-python typescript go}
for client in $clients; do
    case $client in
        python | typescript | go) ;;
        *) echo "There is no client $client. Choose python, typescript or go." >&2; exit 2 ;;
    esac
done
mkdir -p build/sdk
cd build/sdk
settings=../../openapi

# Python and TypeScript send a file's bytes only under `format: binary`, which breaks a Java client.
write_with_binary_files() {
    python - "$settings/openapi.json" > with-binary-files.json <<'PYTHON'
import json
import sys

with open(sys.argv[1]) as file:
    document = json.load(file)
for operations in document["paths"].values():
    if file := operations.get("post", {}).get("requestBody", {}).get("content", {}).get("text/csv"):
        file["schema"]["format"] = "binary"
json.dump(document, sys.stdout)
PYTHON
}

# replace FILE OLD NEW, for what a generator has no setting for.
replace() {
    python - "$@" <<'PYTHON'
import sys
from pathlib import Path

file, old, new = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
text = file.read_text()
if old not in text:
    sys.exit(f"{file} no longer holds: {old}")
file.write_text(text.replace(old, new))
PYTHON
}

generate_python() {
    write_with_binary_files
    openapi-python-client generate --path with-binary-files.json \
        --config "$settings/python.yaml" --output-path python --fail-on-warning
    # Otherwise a call returns None for a status such as a proxy's 502.
    replace python/regline_client/client.py \
        "raise_on_unexpected_status: bool = field(default=False" \
        "raise_on_unexpected_status: bool = field(default=True"
}

generate_typescript() {
    write_with_binary_files
    cp "$settings/package.json" "$settings/typescript.config.ts" .
    npm install --silent --no-audit --no-fund
    npx openapi-ts --file typescript.config.ts
    # A table is typed as a Blob, but one in CSV would arrive as text.
    replace typescript/sdk.gen.ts "url: '/v1/table/" "parseAs: 'blob', url: '/v1/table/"
}

generate_go() {
    openapi-generator-cli generate --input-spec "$settings/openapi.json" \
        --config "$settings/go.yaml" --output go > go.log
}

for client in $clients; do
    rm -rf "$client"
    "generate_$client"
done
