"""AsyncAPI's own JSON Schema for a document. It is published only through npm."""

import json
import subprocess
import tarfile

from filelock import FileLock
from platformdirs import user_cache_path

VERSION = "6.11.1"


def asyncapi_schema(release):
    folder = user_cache_path("legato-tests", ensure_exists=True)
    packed = folder / f"asyncapi-specs-{VERSION}.tgz"
    with FileLock(f"{packed}.lock"):
        if not packed.exists():
            command = "npm", "pack", "--silent", f"@asyncapi/specs@{VERSION}"
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    with tarfile.open(packed) as package:
        return json.load(package.extractfile(f"package/schemas/{release}-without-$id.json"))
