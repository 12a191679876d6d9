"""Many runs as one table: a row for each device, grouped by model, with outliers marked."""
