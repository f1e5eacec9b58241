"""Named laws, one a file."""

from measurekit._loading import load_core

load_core()
