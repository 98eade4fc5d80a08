"""The rate at which a rival subset overtakes the most divergent one."""
