"""The algorithms. `choose` picks between them; `design` hides how X is stored."""
