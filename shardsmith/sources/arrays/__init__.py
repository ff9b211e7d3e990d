"""Reads files of named arrays, a few steps of one axis at a time: NetCDF, HDF5 and `.npz`."""
