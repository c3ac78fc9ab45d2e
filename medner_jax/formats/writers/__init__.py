"""Writers, with a file for each output format. `outputs.py` lists the formats."""
