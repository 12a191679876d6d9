"""Values that every layer shares. They know no device, no aspect and no drawing."""
