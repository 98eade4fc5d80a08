"""Reading tables: from a frame or an array to checked columns."""
