"""The assistant's own middleware, one concern a file. A class name here is a node name."""
