"""From an annotation to its description: chip, foreground and keypoints."""
