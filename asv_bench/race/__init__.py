"""Times fastreg beside other libraries at equal accuracy, for peers.py and sweep.py."""
