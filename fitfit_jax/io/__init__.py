"""Files to tables, and safe writing."""
