"""Checks the outlines of objects, and draws a mask for each as its example is encoded."""
