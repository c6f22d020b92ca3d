"""What runs decoded PTX, warp by warp. All of it is compiled: `native/translation.py` gives the rules."""
