"""Runs a build's tasks, on threads or on Apache Beam."""
