"""From a file to rows and columns: find the table in a log, and read its cells."""
