#!/bin/sh
# Generates the three clients into build/sdk. `make sdk` runs it. It needs Node.js and Java.
set -eu
mkdir -p build/sdk
cp openapi/package.json openapi/typescript.config.ts build/sdk
cd build/sdk
rm -rf python typescript go

# Python's generator can send a CSV body only as `format: binary`, which breaks Java's.
python - <<'PYTHON'
import json

with open("../../openapi/openapi.json", encoding="utf-8") as file:
    document = json.load(file)
for path, operations in document["paths"].items():
    if file := operations.get("post", {}).get("requestBody", {}).get("content", {}).get("text/csv"):
        file["schema"]["format"] = "binary"
with open("for-python.json", "w") as file:
    json.dump(document, file)
PYTHON
openapi-python-client generate --path for-python.json \
    --config ../../openapi/python.yaml --output-path python --fail-on-warning

npm install --silent --no-audit --no-fund
npx openapi-ts --file typescript.config.ts

openapi-generator-cli generate --input-spec ../../openapi/openapi.json \
    --config ../../openapi/go.yaml --output go > go.log
