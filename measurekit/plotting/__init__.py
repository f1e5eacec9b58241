"""Pictures of measures. Matplotlib is loaded only when one is drawn."""
