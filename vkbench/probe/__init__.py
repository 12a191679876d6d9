"""`arch` and `report`: which aspects run, in which folder, and with how much time."""
