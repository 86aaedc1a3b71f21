"""Shape maps: from description lengths to a map, its segments and its uses."""
