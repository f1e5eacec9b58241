"""`Measure`, the base measures, sums, and the relations between measures."""

from measurekit._loading import load_core

load_core()
