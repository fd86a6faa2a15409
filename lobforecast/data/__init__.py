"""From files, frames and dataset names to cleaned tables."""
