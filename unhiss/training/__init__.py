"""Data, losses, one objective for each method, and the one loop that trains them all."""
