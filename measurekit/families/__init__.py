"""Named laws, one a file."""

from measurekit.families import images as _images  # noqa: F401  (fills the table of images)
