"""The engines: arrays in, supports and bounds out."""
