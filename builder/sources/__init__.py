"""Git source trees: pinning refs, and telling hand edits from the tool's own changes."""
