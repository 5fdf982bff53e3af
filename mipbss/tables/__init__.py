"""From a table as people save it to X, y and the options of a solve."""
