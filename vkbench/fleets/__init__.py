"""One command on many devices: finding them, a process for each, and the record that resumes."""
