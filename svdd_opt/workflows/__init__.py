"""Files in, folder out: all that the commands do, for Python programs too. One module per command."""
