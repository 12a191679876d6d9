"""The only timing loop: warm up, calibrate, sample, verify."""
