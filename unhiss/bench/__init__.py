"""Timings of the models through each interface that users call."""
