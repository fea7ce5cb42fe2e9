"""SVG pictures. Matplotlib is slow to load, so import these modules where they are used."""
