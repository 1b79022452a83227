"""Fetches MNIST."""

import hashlib
import http.client
import io
import os
import urllib.request
from pathlib import Path

from torchconform.base.errors import UserError
from torchconform.base.files import write_atomically
from torchconform.checks.mnist import data, idx

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
MAX_BYTES = 2**26
#: Of the pixels or labels, since mirrors compress them differently.
SHA256 = {
    "train-images-idx3-ubyte": "741c988805d008ac6e4c904b69001ba184c24b2c540a4ef403f4c71b676cf757",
    "train-labels-idx1-ubyte": "1feba77c54802fa5339a11837ea4b2866434b83314ec45192930f1df69120c13",
    "t10k-images-idx3-ubyte": "6d87418db22cc8025d05968bec9bd5c3932904b23485740db143a061a2c9d161",
    "t10k-labels-idx1-ubyte": "ddeff807876a9661a1110d45c266c86239a3a1b7d37da0c3716a7a683c852ff5",
}


def download(folder: Path) -> None:
    """Fetch the files that `folder` lacks. Each appears whole and verified, or not at all."""
    mirror = (os.environ.get("TORCHCONFORM_MNIST_MIRROR") or MIRROR).rstrip("/")
    found = data.find(folder)
    place = next((path.parent for path in found.values()), folder)
    for name in SHA256:
        if name not in found:
            write_atomically({place / f"{name}.gz": _fetch(f"{mirror}/{name}.gz", name)})


def _fetch(url: str, name: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content: bytes = response.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is oversized: over {MAX_BYTES:,} bytes")
        cells = idx.decode(io.BytesIO(content), 3 if "images" in name else 1)
        if hashlib.sha256(cells.tobytes()).hexdigest() != SHA256[name]:
            raise ValueError("its checksum is not MNIST's")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"cannot download {url}: {error}") from None
    return content
