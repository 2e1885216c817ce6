"""International symbols, and CLDR's names for their units."""

_BY_KIND = {
    "length": "kilometer=km meter=m centimeter=cm millimeter=mm",
    "area": "square-kilometer=km² square-meter=m² square-centimeter=cm² hectare=ha",
    "volume": "cubic-meter=m³ liter=l liter=L centiliter=cl milliliter=ml milliliter=mL",
    "mass": "kilogram=kg gram=g milligram=mg",
    "duration": "hour=h minute=min second=s millisecond=ms",
    "speed": "kilometer-per-hour=km/h meter-per-second=m/s mile-per-hour=mph",
    "temperature": "celsius=°C celsius=ºC fahrenheit=°F",
    "angle": "degree=°",
    "concentr": "percent=% permille=‰",
    "digital": "kilobyte=kB kilobyte=KB megabyte=MB gigabyte=GB terabyte=TB",
    "frequency": "hertz=Hz kilohertz=kHz megahertz=MHz gigahertz=GHz",
    "power": "watt=W kilowatt=kW megawatt=MW",
    "energy": "kilowatt-hour=kWh kilocalorie=kcal",
    "electric": "volt=V",
}
UNITS = {
    symbol: f"{kind}-{name}"
    for kind, listing in _BY_KIND.items()
    for name, symbol in (entry.split("=") for entry in listing.split())
}
