"""Which stories cover one piece of news: a sketch of each, ties between two, groups of ties."""
