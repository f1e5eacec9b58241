"""`Measure`, the base measures, sums, and the relations between measures."""
