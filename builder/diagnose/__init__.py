"""Checks the machine before a build, and explains a failure after one."""
