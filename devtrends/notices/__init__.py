"""What a notice says and how it is written, for commands, pages and channels alike."""
