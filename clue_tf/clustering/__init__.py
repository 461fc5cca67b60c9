"""What texts without labels show: their groups, their likely classes, and which to label."""
