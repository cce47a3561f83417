"""Several processes as one program. The first runs it, and the others only carry out the calls that it shares."""
