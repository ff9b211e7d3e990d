"""Writes small NetCDF files with NetCDF's own library."""

import netCDF4
import numpy as np

KINDS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]


def write_netcdf(path, variables, kind="NETCDF4", unlimited="time", **storage):
    """Stores values as they are given. A variable is its axes, its values and its attributes."""
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, (axes, values, attributes) in variables.items():
            values, attributes = np.asarray(values), dict(attributes)
            for axis, size in zip(axes.split(), values.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, None if axis == unlimited else size)
            fill = attributes.pop("_FillValue", None)
            variable = file.createVariable(
                name, values.dtype, axes.split(), fill_value=fill, **storage
            )
            variable.setncatts(attributes)
            variable.set_auto_maskandscale(False)
            variable[...] = values
    return path


def write_weather(path, kind="NETCDF4", first_day=0):
    """Writes ten days of 3x5 maps: packed `heat`, `rain` with gaps, and one number, `wind`."""
    random = np.random.default_rng(first_day)
    heat = random.integers(-2, 50, (10, 3, 5)).astype(np.int16)
    rain = random.random((10, 3, 5), np.float32)
    rain[:, 0, 0] = 1e20
    packing = {"scale_factor": 0.1, "add_offset": 273.15, "_FillValue": -1, "units": "K"}
    variables = {
        "time": ("time", np.arange(10.0) + first_day, {"units": "days since 2000-02-25 06:00"}),
        "lat": ("lat", [50.0, 51.0, 52.0], {}),
        "heat": ("time lat lon", heat, packing),
        "rain": ("time lat lon", rain, {"missing_value": np.float32(1e20)}),
        "wind": ("time", np.arange(10, dtype=np.int8), {}),
    }
    return write_netcdf(path, variables, kind)
