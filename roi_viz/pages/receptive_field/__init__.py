"""Receptive field: how kernels and strides add up to the pixels that a cell depends on."""
