"""Detection with a model whose output is boxes, with or without masks."""
