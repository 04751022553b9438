"""Moves a 64-bit library's program headers to the end of its file, where no segment maps them."""

import struct
import sys
from pathlib import Path

OFFSET_FIELD, SIZE_FIELDS = 32, 54
BEYOND_EVERY_SEGMENT = 1 << 20

path = Path(sys.argv[1])
image = bytearray(path.read_bytes())
(offset,) = struct.unpack_from("<Q", image, OFFSET_FIELD)
size, count = struct.unpack_from("<HH", image, SIZE_FIELDS)
headers = image[offset : offset + size * count]
struct.pack_into("<Q", image, OFFSET_FIELD, BEYOND_EVERY_SEGMENT)
path.write_bytes(image.ljust(BEYOND_EVERY_SEGMENT, b"\0") + headers)
