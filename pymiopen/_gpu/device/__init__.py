"""Device memory, streams, arrays and kernel launches. No other part of the binding uses hip-python."""
