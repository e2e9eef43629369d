"""Files that the user's Python runs. They import nothing of rocm-build."""
