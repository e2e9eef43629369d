"""The only code that knows TheRock's scripts and flags."""
