"""Clean noisy speech with Mamba models."""
