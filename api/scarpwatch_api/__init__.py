"""The HTTP gateway. It decodes no pixels and loads no model."""
