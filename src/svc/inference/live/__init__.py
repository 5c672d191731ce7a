"""Converting sound as it arrives."""
