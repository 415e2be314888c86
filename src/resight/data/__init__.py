"""The annotation table, its readers, image decoding and the synthetic herd."""
