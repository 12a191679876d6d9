"""The chip diagram: what was found, as boxes and arrows in SVG."""
