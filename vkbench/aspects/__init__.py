"""One module for each aspect: a sweep that fills a table, and a pure function that reads it."""
