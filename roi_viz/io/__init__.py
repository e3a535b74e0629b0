"""Bytes -> pictures, arrays and box lists."""
