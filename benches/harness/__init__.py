"""What the scripts in `benches/` share."""
