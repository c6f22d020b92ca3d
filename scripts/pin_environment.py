"""Print the running conda environment as an environment file with every version and build fixed."""

import json
import sys
from importlib.metadata import distributions
from pathlib import Path

records = [json.loads(path.read_text()) for path in Path(sys.prefix, "conda-meta").glob("*.json")]
from_conda = sorted(f"{record['name']}={record['version']}={record['build']}" for record in records)
from_pip = sorted(
    f"{package.name}=={package.version}"
    for package in distributions()
    if (package.read_text("INSTALLER") or "").strip() == "pip" and not package.read_text("direct_url.json")
)
print("# The linux-64 environment of the published results: make env ENVIRONMENT=environment-pinned.yml")
print("name: ptxlab\nchannels:\n  - conda-forge\n  - nodefaults\ndependencies:")
print(
    *(f"  - {line}" for line in from_conda), "  - pip:", *(f"      - {line}" for line in from_pip), sep="\n"
)
