"""Compilation, threads, optional packages and size limits."""
