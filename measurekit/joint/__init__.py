"""Several named variables, and the one conditioning operation."""

from measurekit._loading import load_core

load_core()
