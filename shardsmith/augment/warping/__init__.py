"""The warp into which geometric steps are fused, and how each kind of target follows it."""
